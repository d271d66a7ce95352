import pytest
from exports import RED, boxes, causes, read

SIZE = {"original_width": 100, "original_height": 60}
BOX = {"x": 10, "y": 10, "width": 30, "height": 40, "rotation": 0}


def result(name="label", **value):
    return {"from_name": name, "value": value, **SIZE}


def task(path, *results, **more):
    return {"id": 1, "data": {"image": path}, "annotations": [{"result": results, **more}]}


def row(number, path, **answers):
    return {"id": number, "image": path, "annotator": 1, "annotation_id": number, **answers}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/data/upload/3/0a1b2c3d-leaf.png", "leaf.png"),
        ("/data/upload/3/0a1b2c3d-leaf.png", "images/0a1b2c3d-leaf.png"),
        ("/data/upload/3/0a1b2c3d-my_leaf_1.png", "my leaf (1).png"),
        ("/data/local-files/?d=field%5Cmy%20leaf.png", "field/my leaf.png"),
        ("s3://bucket/field/leaf.png?signature=1", "leaf.png"),
    ],
)
def test_pictures_are_found(tmp_path, path, name):
    dataset = read(tmp_path, {name: 1, "export.json": [task(path, result(choices=["rust"]))]})
    assert [(one.name, one.labels) for one in dataset.examples] == [(name, ("rust",))]


@pytest.mark.parametrize(
    "value",
    [
        {**BOX, "rectanglelabels": ["weed"]},
        {"x": 40, "y": 10, "width": 24, "height": 50, "rotation": 90, "rectanglelabels": ["weed"]},
        {"points": [[10, 10], [40, 10], [10, 50]], "polygonlabels": ["weed"]},
        {"x": 25, "y": 30, "radiusX": 15, "radiusY": 20, "ellipselabels": ["weed"]},
    ],
    ids=["rectangle", "rotated", "polygon", "ellipse"],
)
def test_shapes_in_full_and_min(tmp_path, value):
    for export in task("a.png", result(**value)), row(1, "a.png", label=[value | SIZE]):
        assert boxes(read(tmp_path, {"a.png": 6, "x.json": [export]})) == [("a.png", "weed", RED)]


def test_a_label_apart_from_its_shape_and_a_brush(tmp_path):
    results = result(**BOX) | {"id": "r"}, result(**BOX, labels=["weed"]) | {"id": "r"}
    brush = result(rle=[0, 1], brushlabels=["crop"])
    dataset = read(tmp_path, {"a.png": 1, "x.json": [task("a.png", *results, brush)]})
    assert boxes(dataset) == [("a.png", "weed", RED)]
    assert "brush" in causes(dataset)[0]


def test_the_latest_answer_counts_and_never_a_prediction(tmp_path):
    first = task("a.png", result(choices=["new"]), updated_at="2024-02")
    first["annotations"] += [
        {"result": [result(choices=["old"])], "updated_at": "2024-01"},
        {"result": [result(choices=["skipped"])], "updated_at": "2024-03", "was_cancelled": True},
    ]
    second = {"data": {"image": "b.png"}, "predictions": [{"result": [result(choices=["guess"])]}]}
    dataset = read(tmp_path, {"a.png": 1, "b.png": 1, "x.json": [first, second]})
    assert [one.labels for one in dataset.examples] == [("new",), ()]


def test_choices_in_min(tmp_path):
    rows = [
        row(1, "a.png", choice="rust", site="north"),
        row(2, "b.png", choice={"choices": ["rust", "blight"]}, site="south"),
    ]
    dataset = read(tmp_path, {"a.png": 1, "b.png": 1, "x.json": rows})
    assert [one.labels for one in dataset.examples] == [("rust",), ("rust", "blight")]
    assert read(tmp_path, label_column="site").classes == ["north", "south"]
