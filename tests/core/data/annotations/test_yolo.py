import shutil

import pytest
from exports import OTHER, RED, boxes, causes, painted, parts, read, write

TWO = "1 0.25 0.3 0.3 0.4\n0 0.7 0.7 0.4 0.4\n"


@pytest.mark.parametrize(
    ("name", "legend"),
    [
        ("data.yaml", "nc: 2\nnames: ['no', weed]"),
        ("data.yaml", "names:\n  1: weed\n  0: no"),
        ("labels/classes.txt", "no\r\nweed\r\n"),
        ("obj.names", "\ufeffno\nweed"),
        ("images/_darknet.labels", "no\nweed"),
    ],
)
def test_class_names(tmp_path, name, legend):
    dataset = read(tmp_path, {"images/a.png": 1, "labels/a.txt": TWO, name: legend})
    assert boxes(dataset) == [("images/a.png", "weed", RED), ("images/a.png", "no", OTHER)]
    assert dataset.account.used[name] == "class names"
    assert not dataset.account.left_out


def test_classes_without_names_are_numbers(tmp_path):
    dataset = read(tmp_path, {"a.png": 1, "a.txt": TWO})
    assert dataset.classes == ["0", "1"]
    assert any("are numbers" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("line", "settings", "area"),
    [
        ("0 0.25 0.3 0.3 0.4 0.93", "", 720),
        ("0 0.25 0.3 0.3 0.4 0.2 0.2 2 0.3 0.3 2", "kpt_shape: [2, 3]", 720),
        ("0 0.25 0.1 0.4 0.3 0.25 0.5 0.1 0.3", "", 360),
        ("0 0.1 0.1 0.4 0.1 0.1 0.5", "", 360),
        ("25 6 40 18 25 30 10 18 weed 0", "", 360),
    ],
    ids=["confidence", "pose", "oriented", "polygon", "dota"],
)
def test_kinds_of_line(tmp_path, line, settings, area):
    dataset = read(tmp_path, {"a.png": 1, "a.txt": line, "d.yaml": f"names: [weed]\n{settings}"})
    assert boxes(dataset) == [("a.png", "weed", RED)]
    assert painted(dataset)[1] == pytest.approx(area, rel=0.12)


@pytest.mark.parametrize("form", ["{part}/{kind}/1", "{kind}/{part}/1"])
def test_namesakes_in_each_part_also_in_a_zip(tmp_path, form):
    files = {"data.yaml": "train: ../train/images\nnames: [a, b, c]", "README.roboflow.txt": "Hi"}
    for number, part in enumerate(("train", "valid", "test")):
        files[form.format(part=part, kind="images") + ".jpg"] = 1
        files[form.format(part=part, kind="labels") + ".txt"] = f"{number} .5 .5 .2 .2"
    root = write(tmp_path / "set", files)
    for data in root, root / "data.yaml", shutil.make_archive(tmp_path / "all", "zip", root):
        found = {one.part: one.labels for one in read(tmp_path / data).examples}
        assert found == {"train": ("a",), "val": ("b",), "test": ("c",)}


def test_parts_from_darknet_lists_or_from_the_yaml(tmp_path):
    files = {
        f"{name}.{end}": one for name in ("x/a", "y/b") for end, one in [("jpg", 1), ("txt", TWO)]
    }
    lists = {"train.txt": "data/x/a.jpg", "valid.txt": "C:\\set\\y\\b.jpg"}
    settings = {"data.yaml": "train: [./x]\nval: y\nnames: [crop, weed]"}
    for name, more in ("lists", lists), ("yaml", settings):
        assert parts(read(tmp_path / name, files | more)) == {"x/a.jpg": "train", "y/b.jpg": "val"}


def test_roboflows_variants_of_a_picture_are_one_group(tmp_path):
    names = "a_jpg.rf.0123456789", "a_jpg.rf.abcdefabcd", "b_jpg.rf.0123456789"
    dataset = read(tmp_path, {f"{n}.jpg": 1 for n in names} | {f"{n}.txt": TWO for n in names})
    (column,) = dataset.group_columns
    assert [one.columns[column] for one in dataset.examples] == ["a_jpg"] * 4 + ["b_jpg"] * 2


def test_downloads_side_by_side_keep_their_own_numbers(tmp_path):
    files = {}
    for name, names in ("one", "[crop, weed]"), ("two", "[weed, crop]"):
        files |= {f"{name}/data.yaml": f"names: {names}", f"{name}/images/{name}.png": 1}
        files[f"{name}/labels/{name}.txt"] = "0 .5 .5 .2 .2"
    assert [one.labels for one in read(tmp_path, files).examples] == [("crop",), ("weed",)]


def test_all_that_is_not_learnt_is_named(tmp_path):
    bad = "0 .5 .5 0 .2\n0 1.5 .5 .2 .2\n5 .5 .5 .2 .2\n0 .5 nan .2 .2\n0 .5\n0 1 .5 .2 .2\n"
    files = {"a.png": 1, "a.txt": TWO + TWO + bad, "classes.txt": "crop\nweed", "lost.txt": TWO}
    files |= {"empty.png": 1, "empty.txt": "", "bare.png": 1, "cut.png": b"\x89PNG", "cut.txt": TWO}
    dataset = read(tmp_path, files)
    assert [box for *_, box in boxes(dataset)] == [RED, OTHER, (90, 24, 100, 36)]
    assert causes(dataset)[:5] == [
        "its box 50, 24, 50, 36 has no area",
        "its box 140, 24, 160, 36 lies outside its 100 x 60 pixels",
        "line 7 of a.txt: classes.txt has no name for class 5",
        "line 8 of a.txt is incomplete or malformed",
        "line 9 of a.txt is incomplete or malformed",
    ]
    assert set(dataset.account.left_out) == {"empty.png", "bare.png", "cut.png", "lost.txt"}
    for words in "will name a crop", "1 picture with nothing", "2 boxes drawn a", "Trimmed 1 box":
        assert words in " ".join(dataset.notes)
    assert [(one.name, one.is_complete) for one in dataset.drawings] == [
        ("a.png", False),
        ("empty.png", True),
    ]


def test_captions_and_a_few_boxes_leave_class_folders_alone(tmp_path):
    files = {f"{name}/{name}{n}.png": 1 for name in ("cat", "dog") for n in range(3)}
    captions = {name.replace(".png", ".txt"): "a pet on a sofa" for name in files}
    assert read(tmp_path / "a", files | captions).account.layout == "folders"
    assert read(tmp_path / "b", files | {"cat/cat0.txt": TWO}).account.layout == "folders"


def test_one_class_of_box_yields_to_class_folders(tmp_path):
    files = {"rust/a.png": 1, "blight/b.png": 1}
    files |= dict.fromkeys(("rust/a.txt", "blight/b.txt"), "0 .5 .5 .2 .2")
    dataset = read(tmp_path, files)
    assert dataset.classes == ["blight", "rust"]
    assert set(dataset.account.left_out) == {"rust/a.txt", "blight/b.txt"}
