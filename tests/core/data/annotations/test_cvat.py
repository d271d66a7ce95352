import pytest
from exports import OTHER, RED, boxes, causes, parts, read

from sortal import SortalError

BOX = '<box label="weed" xtl="10.2" ytl="6" xbr="40" ybr="30"/>'


def export(*images):
    inside = (f'<image {told} width="100" height="60">{held}</image>' for told, held in images)
    return f"<annotations><version>1.1</version>{''.join(inside)}</annotations>"


def test_a_projects_shapes_with_a_name_that_recurs_in_its_subsets(tmp_path):
    others = '<polygon label="crop" points="50,30;90,30;70,54"/><cuboid label="crop"/>'
    ellipse = '<ellipse label="crop" cx="70" cy="42" rx="12" ry="20" rotation="90"/>'
    text = export(
        ('name="a.png" subset="Train"', BOX + others), ('name="a.png" subset="Test"', ellipse)
    )
    train, test = "images/Train/a.png", "images/Test/a.png"
    dataset = read(tmp_path, {"annotations.xml": text, train: 1, test: 1})
    assert boxes(dataset) == [(train, "weed", RED), (train, "crop", OTHER), (test, "crop", OTHER)]
    assert parts(dataset) == {train: "train", test: "test"}
    assert "a cuboid on a.png" in causes(dataset)[0]


def test_tags_label_the_whole_picture(tmp_path):
    text = export(('name="a.png"', '<tag label="dry"/>'), ('name="b.png"', '<tag label="wet"/>'))
    dataset = read(tmp_path, {"annotations.xml": text, "images/a.png": 1, "images/b.png": 1})
    assert [one.labels for one in dataset.examples] == [("dry",), ("wet",)]


def test_a_cut_off_export_stops_the_run(tmp_path):
    with pytest.raises(SortalError, match=r"annotations\.xml: it is not valid XML"):
        read(tmp_path, {"annotations.xml": export(('name="a.png"', BOX))[:-9], "a.png": 1})
