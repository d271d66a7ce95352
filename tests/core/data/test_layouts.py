import os
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import encoded, texture, touch_all

from sortal import SortalError
from sortal.core.data import listing
from sortal.core.data.labels import require_classes
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset


def read(data, labels=None, **options):
    return read_dataset(data, DataOptions(**options), labels)


def said(dataset):
    return {one.name: (one.part, *one.labels) for one in dataset.examples}


def test_junk_is_neither_class_nor_sample(tmp_path):
    junk = [".DS_Store", "a/._1.jpg", "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg", "a/Thumbs.db"]
    touch_all(tmp_path, "a/A.JPG", "a/b.jpeg", "b/c.jfif", "README.txt", "b/LICENSE", *junk)
    (tmp_path / "b/no-suffix").write_bytes(encoded(texture(0)))
    dataset = read(tmp_path)
    assert dataset.names == ["a/A.JPG", "a/b.jpeg", "b/c.jfif", "b/no-suffix"]
    assert dataset.notes == ()


@pytest.mark.parametrize(
    ("train", "other", "part"),
    [
        ("train", "valid", "val"),
        ("Training Set", "validation", "val"),
        ("all/data/train", "all/data/Test", "test"),
        ("seg_train/seg_train", "seg_test/seg_test", "test"),
    ],
)
def test_split_folders_are_recognised(tmp_path, train, other, part):
    touch_all(tmp_path, f"{train}/Cat/x/1.jpg", f"{train}/dog/1.jpg", f"{other}/cat/1.jpg")
    dataset = read(tmp_path)
    assert sorted(said(dataset).values()) == sorted(
        [("train", "Cat"), ("train", "dog"), (part, "Cat")]
    )
    assert dataset.scored_part == part
    assert other.rpartition("/")[2] in dataset.layout


@pytest.mark.parametrize(
    "extra", ["test/1.jpg", "test/unknown/1.jpg", "train/unlabelled/1.jpg", "new/1.jpg"]
)
def test_unlabelled_pictures_are_never_a_class(tmp_path, extra):
    dataset = read(touch_all(tmp_path, "train/a/1.jpg", "train/b/1.jpg", extra))
    assert (dataset.classes, len(dataset), dataset.scored_part) == (["a", "b"], 3, "")


def test_a_class_may_be_called_train_or_differ_by_capitals(tmp_path):
    touch_all(tmp_path, "bus/1.jpg", "train/1.jpg", "A/1.jpg", "a/1.jpg")
    assert set(read(tmp_path).classes) == {p.name for p in tmp_path.iterdir()}


def test_classes_come_in_natural_order(tmp_path):
    assert read(touch_all(tmp_path, "10/a.jpg", "2/a.jpg", "1/a.jpg")).classes == ["1", "2", "10"]


def test_composed_and_decomposed_names_are_one_class(tmp_path):
    touch_all(tmp_path, "train/caf\u00e9/1.jpg", "train/b/1.jpg", "test/cafe\u0301/1.jpg")
    assert read(tmp_path).classes == ["b", "caf\u00e9"]


def test_a_pattern_gives_labels_and_groups(tmp_path):
    touch_all(tmp_path, "cat_07_a.jpg", "dog_08_a.jpg", "stray.jpg")
    dataset = read(tmp_path, pattern=r"(?P<label>[a-z]+)_(?P<group>\d+)")
    assert [(e.labels, e.columns.get("group")) for e in dataset.examples] == [
        (("cat",), "07"),
        (("dog",), "08"),
        ((), None),
    ]
    assert "stray.jpg" in dataset.notes[0]


@pytest.mark.parametrize("pattern", ["(", "cat", "(?P<label>zebra)"])
def test_a_bad_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(SortalError, match="--pattern"):
        read(touch_all(tmp_path, "cat.jpg"), pattern=pattern)


def test_an_archive_reads_as_its_folder(photos, tmp_path):
    archive = shutil.make_archive(tmp_path / "photos", "zip", photos)
    assert said(read(archive)) == said(read(photos))


def test_a_folder_without_classes_uses_its_table(tmp_path):
    touch_all(tmp_path / "set", "images/1.jpg", "images/2.jpg")
    (tmp_path / "set/labels.csv").write_text("id,label\n1,a\n2,b\n")
    for data in (tmp_path / "set", shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")):
        assert said(read(data)) == {"images/1.jpg": ("", "a"), "images/2.jpg": ("", "b")}


def test_an_archive_that_escapes_or_explodes_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "escape.zip", "w") as archive:
        archive.writestr("../x.jpg", "")
    with pytest.raises(SortalError, match="outside"):
        read(tmp_path / "escape.zip")
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("a/x.jpg", "")
        archive.infolist()[0].file_size = 100 * 2**30
    with pytest.raises(SortalError, match=r"100 GB\. The limit"):
        read(tmp_path / "bomb.zip")


def test_links_that_loop_end(tmp_path):
    touch_all(tmp_path, "a/1.jpg")
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "a/self.jpg").symlink_to(tmp_path / "a/self.jpg")
    os.mkfifo(tmp_path / "a/pipe")
    names = [entry.name for entry in filter(listing.is_picture, listing.list_files(tmp_path))]
    assert names == ["a/1.jpg", "a/pipe", "a/self.jpg", "a/up"]


def test_keras_arrays(tmp_path):
    pixels = np.zeros((3, 8, 8), np.uint8)
    np.savez(
        tmp_path / "d.npz", x_train=pixels, y_train=[[1], [2], [1]], x_test=pixels[:1], y_test=[2.0]
    )
    assert said(read(tmp_path / "d.npz")) == {
        "x_train[0]": ("train", "1"),
        "x_train[1]": ("train", "2"),
        "x_train[2]": ("train", "1"),
        "x_test[0]": ("test", "2"),
    }


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "d.npz", x=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(SortalError, match="plain arrays"):
        read(tmp_path / "d.npz")


def test_python_values_and_frames_get_relative_names(photos):
    paths = [photos / "red/0.png", photos / "blue/0.png", photos / "blue/1.png"]
    expected = {"red/0.png": ("", "r"), "blue/0.png": ("", "b", "r"), "blue/1.png": ("",)}
    labels = ["r", ["b", "r"], None]
    assert said(read(paths, labels)) == expected
    assert said(read(pd.DataFrame({"path": paths, "label": labels}))) == expected
    with pytest.raises(SortalError, match="3 examples but 1 labels"):
        read(paths, ["r"])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["a"] * 30, "single class"),
        (range(30), "ids"),
        (np.arange(30) + 0.25, "measurements"),
        ([""] * 30, "no labels"),
    ],
)
def test_labels_that_are_not_classes_are_refused(labels, cause):
    with pytest.raises(SortalError, match=cause):
        require_classes(read(np.zeros((30, 8, 8)), list(labels)))


def test_addresses_are_refused():
    with pytest.raises(SortalError, match="local files only"):
        read("https://example.invalid/data.zip")
