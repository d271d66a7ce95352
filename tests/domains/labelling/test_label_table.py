"""The labelling page writes only to its own table, and loses nothing of it."""

import os

import openpyxl
import pytest
from helpers import csv_rows, make_folders

from sortal import SortalError
from sortal.core.data.dataset import Example
from sortal.domains.labelling.decisions import Decisions
from sortal.domains.labelling.opening import open_labelling, table_for

EXAMPLES = [Example(f"north/{number}.png", b"") for number in range(3)]


def open_table(data, out=None):
    table = table_for(data, out)
    return Decisions(table, data if data.is_dir() else data.parent, EXAMPLES, [])


@pytest.mark.parametrize("name", ["survey.xlsx", "survey.csv", "sortal-labels.csv"])
def test_a_workbook_is_refused_under_any_name(tmp_path, name):
    book = openpyxl.Workbook()
    book.active.append(["path", "label"])
    book.save(tmp_path / name)
    with pytest.raises(SortalError, match="another --out"):
        open_table(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    "text", ["path,label,soil\nnorth/0.png,oak,clay\n", "path;label\nnorth/0.png;oak\n", "notes"]
)
def test_the_users_table_is_refused(tmp_path, text):
    (tmp_path / "survey.csv").write_text(text)
    with pytest.raises(SortalError, match="not a table of labels that Sortal wrote"):
        open_table(tmp_path, tmp_path / "survey.csv")


def test_the_table_that_is_the_data_is_refused(tmp_path):
    (tmp_path / "survey.csv").write_text("path,label\nnorth/0.png,oak\n")
    (tmp_path / "twin.csv").hardlink_to(tmp_path / "survey.csv")
    for name in ("survey.csv", "twin.csv"):
        with pytest.raises(SortalError, match="is an input"):
            open_table(tmp_path / "survey.csv", tmp_path / name)


def test_its_own_table_is_taken_up_again(tmp_path):
    for number in range(2):
        open_table(tmp_path, tmp_path / "out/a.csv").apply([(f"north/{number}.png", "", "oak")])
    assert (tmp_path / "out/a.csv").read_text().split() == [
        "path,label",
        "../north/0.png,oak",
        "../north/1.png,oak",
    ]


def test_its_own_table_inside_the_data_hides_no_picture(tmp_path):
    data = make_folders(tmp_path, {"card": 4}) / "card"
    for number in range(3):
        session, decisions = open_labelling(data, table_for(data, data / "mine.csv"))
        assert (len(session.rows), len(decisions.labels())) == (4, number)
        decisions.apply([(f"{number}.png", "", f"class {number}")])


def test_edits_by_hand_survive_and_no_row_doubles(tmp_path):
    table = tmp_path / "sortal-labels.csv"
    table.write_text("path,label,soil\nnorth\\0.png,oak,clay\n./north/1.png,,sand\n")
    open_table(table).apply([("north/0.png", "oak", "ash")])
    assert [(row["label"], row["soil"]) for row in csv_rows(table)] == [
        ("ash", "clay"),
        ("", "sand"),
    ]
    table.write_text("path,label\nnorth/0.png,oak\nnorth/0.png,elm\n")
    with pytest.raises(SortalError, match="has a row already"):
        open_table(tmp_path)


def test_a_table_on_another_drive_gets_full_paths(tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'E:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", across_drives)
    open_table(tmp_path, tmp_path / "a.csv").apply([("north/2.png", "", "oak")])
    assert csv_rows(tmp_path / "a.csv")[0]["path"] == (tmp_path / "north/2.png").as_posix()
    assert open_table(tmp_path, tmp_path / "a.csv").labels() == {"north/2.png": "oak"}
