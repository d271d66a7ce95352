from base64 import b64encode

import pytest
from exports import RED, boxes, causes, painted, read, write
from helpers import encoded
from PIL import Image

from sortal.core.errors import SortalError

MASK = b64encode(encoded(Image.new("L", (30, 24), 1))).decode()


def shape(kind, points, label="weed", **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


def document(*shapes, **more):
    return {
        "shapes": shapes,
        "imagePath": "..\\x.png",
        "imageWidth": 100,
        "imageHeight": 60,
        **more,
    }


BOX = shape("rectangle", [[40, 30], [10, 6]])


@pytest.mark.parametrize(
    ("drawn", "box", "area"),
    [
        (BOX, RED, 720),
        (shape(None, [[10, 6], [40, 6], [10, 30]]), RED, 360),
        (shape("oriented_rectangle", [[25, 6], [40, 18], [25, 30], [10, 18]]), RED, 360),
        (shape("circle", [[30, 30], [42, 46]]), (10, 10, 50, 50), 1257),
        (shape("line", [[10, 20], [50, 20]]), (5, 15, 55, 25), 400),
        (shape("linestrip", [[10, 20], [50, 20], [50, 50]]), (5, 15, 55, 55), 700),
        (shape("mask", [[10, 6], [39, 29]], mask=MASK), RED, 720),
    ],
)
def test_shape_types(tmp_path, drawn, box, area):
    dataset = read(tmp_path, {"img/a.png": 1, "ann/a.json": document(drawn)})
    assert boxes(dataset) == [("img/a.png", "weed", box)]
    assert painted(dataset)[1] == pytest.approx(area, rel=0.12)


def test_points_faults_and_spellings(tmp_path):
    shapes = BOX, shape("point", [[50, 50]]), shape("cuboid", []), {}
    files = {
        "a.json": document(*shapes),
        "b.json": "{",
        "c.json": document(BOX | {"label": "Weed"}),
    }
    dataset = read(tmp_path, files | {"a.png": 1, "b.png": 1, "c.png": 1})
    assert len(causes(dataset)) == 3
    assert "1 point" in " ".join(dataset.notes)
    assert painted(dataset, 1)[1] > 50
    assert {region.labels for one in dataset.drawings for region in one.regions} == {("weed",)}


def test_a_picture_inside_the_file(tmp_path):
    inside = b64encode(encoded(Image.new("RGB", (100, 60)))).decode()
    dataset = read(tmp_path, {"a.json": document(BOX, imageData=inside)})
    assert boxes(dataset) == [("a.json", "weed", RED)]


def test_flags_label_the_whole_picture(tmp_path):
    files = {"a.png": 1, "a.json": document(flags={"__ignore__": False, "wet": True, "dry": False})}
    write(tmp_path, files | {"b.png": 1, "b.json": document(BOX, flags={"dry": True})})
    assert [one.labels for one in read(tmp_path).examples] == [("wet",), ("dry",)]
    assert read(tmp_path, {"a.json": document(BOX)}).classes == ["weed"]
    assert read(tmp_path, label_column="flags").classes == ["dry"]
    with pytest.raises(SortalError, match="can name 'flags'"):
        read(tmp_path, label_column="colour")
