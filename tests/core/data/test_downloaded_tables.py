import numpy as np
import pytest
from laying_out import lay, read, said
from PIL import Image

from sortal import SortalError
from sortal.core.data.class_names import as_known_to
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up

PICTURES = [f"img/p{n}.jpg" for n in range(6)]


def table(root, header, *cells, **others):
    rows = [f"{name},{cells[n % len(cells)]}" for n, name in enumerate(PICTURES)]
    return lay(root, *PICTURES, **{"data.csv": "\n".join([header, *rows])}, **others)


@pytest.mark.parametrize(
    "names",
    [
        {"label_map.json": '{"0": "ash", "1": "oak"}'},
        {"class_index.json": '{"oak": 1, "ash": 0}'},
        {"classes.csv": "id,name\n1,oak\n0,ash"},
        {"classes.txt": "ash\noak"},
    ],
)
def test_a_file_names_a_tables_class_numbers(tmp_path, names):
    table(tmp_path, "file,label", "0", "1", **names)
    for data in (tmp_path, tmp_path / "data.csv"):
        dataset = read(data)
        assert said(dataset)["img/p1.jpg"] == ("", "oak")
        assert dataset.account.used[next(iter(names))] == "class names"


def test_a_column_names_them_unless_the_numbers_are_wanted(tmp_path):
    table(tmp_path, "file,Label,site,Species", "0,north,ash", "1,south,oak")
    dataset = read(tmp_path)
    assert dataset.classes == as_known_to(dataset, ["ash", "elm"]).classes == ["ash", "oak"]
    assert as_known_to(dataset, ["0", "1"]).classes == ["0", "1"]
    assert read(tmp_path, label_column="Label").classes == ["0", "1"]
    (tmp_path / "sortal-labels.csv").write_text("path,label\nimg/p0.jpg,1\nimg/p1.jpg,0")
    assert [one.labels[0] for one in read(tmp_path).examples[:3]] == ["oak", "ash", "ash"]


def test_a_site_that_goes_with_the_class_does_not_name_it(tmp_path):
    assert read(table(tmp_path, "file,label,site", "0,north", "1,south")).classes == ["0", "1"]


@pytest.mark.parametrize(
    ("column", "cells", "parts"),
    [
        ("phase", ["train", "Test"], ["train", "test"] * 3),
        ("partition", list("000012"), ["train"] * 4 + ["val", "test"]),
        ("partition", list("012"), [""] * 6),
    ],
)
def test_a_split_is_known_by_its_cells(tmp_path, column, cells, parts):
    table(tmp_path, f"file,label,{column}", *(f"oak,{cell}" for cell in cells))
    assert read(tmp_path).parts.tolist() == parts


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("file,LabelName,Confidence", ["ash,1", "oak,1", "elm,0"]),
        ("file,ash,oak,Unlabeled", ["1,0,0", "0,1,0", "0,0,1"]),
    ],
)
def test_what_a_table_denies_is_no_label(tmp_path, header, cells):
    dataset = read(table(tmp_path, header, *cells))
    assert [one.labels for one in dataset.examples[:3]] == [("ash",), ("oak",), ()]


def test_a_box_in_one_cell_is_no_label(tmp_path):
    with pytest.raises(SortalError, match="no column named label"):
        read(table(tmp_path, "file,width,bbox", '9,"[1, 2, 3, 4]"'))


def test_a_lone_column_keeps_its_heading(tmp_path):
    table(tmp_path, "file,label", "ash", "oak", **{"test.csv": "id_code\np0\np1"})
    assert [use.columns("path") for use in read(tmp_path).tables] == [["file"], ["id_code"]]


def test_a_table_given_from_its_own_folder_finds_the_files_beside_that(tmp_path):
    text = "file,label\np0.jpg,ash\np1,oak"
    lay(tmp_path, *PICTURES, **{"labels/all.csv": text, "other_set/all.csv": text})
    assert list(said(read(tmp_path / "labels/all.csv"))) == ["../img/p0.jpg", "../img/p1.jpg"]
    with pytest.raises(SortalError, match="None of the files"):
        read(tmp_path / "other_set/all.csv")


def test_boxes_as_shares_become_crops(tmp_path):
    table(tmp_path, "file,label,XMin,XMax,YMin,YMax", "ash,0.1,0.9,0,0.5", "oak,0,1,0,1")
    for name in PICTURES:
        Image.fromarray(np.zeros((40, 100, 3), np.uint8)).save(tmp_path / name)
    dataset = cut_up(read(tmp_path), DataOptions(), None)
    assert [one.place.box for one in dataset.examples[:2]] == [(10, 0, 90, 20), (0, 0, 100, 40)]
    assert dataset.noun == "crop"
    assert "will name a crop" in dataset.notes[0]
