import json

import pytest
from exports import OTHER, RED, boxes, causes, coco, painted, parts, read, write

from sortal.core.data.drawings import RunLengths
from sortal.core.errors import SortalError, UnreadableError

BOXES = {"bbox": [10, 6, 30, 24]}, {"bbox": [50, 30, 40, 24], "category_id": 7}
RUNS = [606, *[24, 36] * 29, 24, 3630]


def test_roboflow_download(tmp_path):
    files = {}
    for part in "train", "valid":
        files |= {f"{part}/a.jpg": 1, f"{part}/_annotations.coco.json": coco(["a.jpg"], *BOXES)}
    files["valid/_annotations.coco.json"]["annotations"].pop()
    dataset = read(tmp_path, files)
    assert dataset.classes == ["crop", "weed"]
    assert boxes(dataset)[1:] == [("train/a.jpg", "crop", OTHER), ("valid/a.jpg", "weed", RED)]
    assert parts(dataset) == {"train/a.jpg": "train", "valid/a.jpg": "val"}


def test_the_original_layout_and_one_of_its_files(tmp_path):
    files = {"train2017/1.jpg": 1, "val2017/1.jpg": 1, "test2017/3.jpg": 1}
    for part in "train", "val":
        files[f"annotations/instances_{part}2017.json"] = coco(["1.jpg"], *BOXES)
    files["annotations/person_keypoints_val2017.json"] = coco(["1.jpg"], BOXES[0])
    files["annotations/captions_val2017.json"] = coco(["1.jpg"])
    dataset = read(tmp_path, files)
    assert parts(dataset) == {"train2017/1.jpg": "train", "val2017/1.jpg": "val"}
    assert len(dataset) == 4
    assert len(dataset.account.left_out) == 3
    given = read(tmp_path / "annotations/instances_val2017.json")
    assert set(given.names) == {"../val2017/1.jpg"}


@pytest.mark.parametrize(
    "outline",
    [
        [[10, 6, 25, 6, 25, 30, 10, 30], [25, 6, 40, 6, 40, 30, 25, 30]],
        {"size": [60, 100], "counts": RUNS},
        {"size": [60, 100], "counts": "nb0h0T1" + "0" * 57 + "Z`3"},
    ],
    ids=["polygons", "runs", "packed runs"],
)
def test_outlines_can_be_drawn(tmp_path, outline):
    dataset = read(tmp_path, {"a.png": 1, "a.json": coco(["a.png"], {"segmentation": outline})})
    assert boxes(dataset) == [("a.png", "weed", RED)]
    assert painted(dataset) == (RED, 720)


def test_runs_that_do_not_add_up_are_refused():
    with pytest.raises(UnreadableError, match="does not fill"):
        RunLengths((5, 10**12), (10, 10)).image()


def test_crowds_and_faults_are_told(tmp_path):
    crowd = {"iscrowd": 1, "segmentation": {"size": [60, 100], "counts": RUNS}, **BOXES[0]}
    faults = {"bbox": [1, 2]}, {"category_id": 9, **BOXES[0]}, {"image_id": 9}
    document = coco(["a.png", "gone.png"], crowd, BOXES[1], *faults)
    dataset = read(tmp_path, {"a.png": 1, "all.json": document})
    assert boxes(dataset) == [("a.png", "crop", OTHER)]
    assert len(causes(dataset)) == 3
    assert dataset.drawings[0].regions[0].is_crowd
    for words in "1 crowd region", "no such image", "gone.png":
        assert words in " ".join(dataset.notes)


def test_labels_without_boxes_are_for_the_whole_picture(tmp_path):
    document = coco(["a.png", "b.png"], {}, {"image_id": 1, "category_id": 7})
    dataset = read(tmp_path, {"a.png": 1, "b.png": 1, "traps.json": document})
    assert [one.labels for one in dataset.examples] == [("weed",), ("crop",)]
    assert not dataset.drawings


def test_refusals_name_the_cause(tmp_path):
    with pytest.raises(SortalError, match=r"not here, such as a\.png"):
        read(tmp_path, {"all.json": coco(["a.png"], *BOXES)})
    with pytest.raises(SortalError, match=r"all\.json as COCO: it is not valid JSON"):
        read(tmp_path, {"a.png": 1, "all.json": json.dumps(coco(["a.png"], *BOXES))[:-40]})


def test_stray_files_do_not_disturb_class_folders(tmp_path):
    write(tmp_path, {"cat/a.png": 1, "dog/b.png": 1, "x.json": "{", "x.xml": "<", "x.yaml": ":["})
    assert read(tmp_path).classes == ["cat", "dog"]
