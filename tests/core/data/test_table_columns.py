"""What a table's label and group columns mean."""

import json

import numpy as np
import pytest
from helpers import touch_all
from hypothesis import given
from hypothesis import strategies as st

from sortal import SortalError
from sortal.core.data.cells import read_label_cells
from sortal.core.data.columns import read_annotations
from sortal.core.data.labels import require_classes
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.data.tables import Table


def said(first="path", options=None, **columns):
    rows = [
        (n, [f"{n}.jpg", *map(str, row)])
        for n, row in enumerate(zip(*columns.values(), strict=True))
    ]
    table = Table("t.csv", [first, *columns], rows)
    return read_annotations(table, DataOptions(**options or {}), [first])


def labels_of(*cells):
    return [";".join(labels) for labels in read_label_cells(cells, "x")[0]]


def test_whole_numbers_lose_their_point_and_nothing_else_changes():
    assert labels_of("2.0", "2", "-1.00", "3,0", "") == ["2", "2", "-1", "3", ""]
    kept = ["007", "1.10", "2.5", "1E3", "1,000", "v1.0", "[unsure]", "{x}", "(other)"]
    assert labels_of(*kept) == kept


names = st.lists(
    st.text("abé 잎'", min_size=1, max_size=5).filter(lambda s: s == " ".join(s.split())),
    min_size=1,
    max_size=3,
    unique=True,
)
FORMS = {
    "python": str,
    "tuple": lambda one: str(tuple(one)),
    "numpy": lambda one: str(np.array(one)),
    "json": json.dumps,
    "choices": lambda one: json.dumps({"choices": one}),
    "results": lambda one: json.dumps([{"id": "k", "value": {"choices": one}}]),
    "boxes": lambda one: json.dumps([{"x": 1.5, "rectanglelabels": [name]} for name in one]),
    "ticks": lambda one: json.dumps({"other": False, **dict.fromkeys(one, True)}),
}


@given(st.lists(names, min_size=1, max_size=4), st.sampled_from(list(FORMS)))
def test_lists_and_dictionaries_are_several_labels(rows, form):
    assert labels_of(*map(FORMS[form], rows)) == list(map(";".join, rows))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["{'AFIB': 50.0, 'LVH': 0.0}", "{'AFIB': 100.0}"], ["AFIB;LVH", "AFIB"]),
        (["[3, 12]", "[4]", "[]", "[5 6]"], ["3;12", "4", "none", "5;6"]),
        (["[0, 1, 1]", "[1. 0. 0.]"], ["1;2", "0"]),
        (["[dent, rust]", "[dent]"], ["dent;rust", "dent"]),
        (["dent", "rust", "dent, rust", "rust,crack"], ["dent", "rust", "dent;rust", "rust;crack"]),
        (["a", "b", "c", "a b", "c a"], ["a", "b", "c", "a;b", "c;a"]),
    ],
)
def test_other_ways_to_write_several_labels(cells, expected):
    assert labels_of(*cells) == expected


@pytest.mark.parametrize(
    ("cells", "is_noticed"),
    [
        (["tench, Tinca tinca", "goldfish", "sea lion", "lion"], False),
        (["Apple, scab", "Apple, healthy", "Corn, scab", "Corn, healthy"], False),
        (["pine", "apple", "pine apple"], True),
        (["1", "5", "1,5"], True),
    ],
)
def test_a_mark_inside_a_class_does_not_split_it(cells, is_noticed):
    labels, notes = read_label_cells(cells, "x")
    assert (labels, bool(notes)) == ([(cell,) for cell in cells], is_noticed)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (['{"cat": 0.9, "dog": 0.1}', '{"cat": 0.2, "dog": 0.8}'], "a score for each"),
        (['{"colour": "red", "shape": "round"}'], "not clear which part"),
        (["['cat', 'dog]"], "Mend that cell"),
    ],
)
def test_cells_that_hold_no_clear_label_are_refused(cells, cause):
    with pytest.raises(SortalError, match=cause):
        labels_of(*cells)


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("column", "values", "is_measured"),
    [
        ("label", RANDOM.integers(0, 101, 120), True),
        ("cover_pct", np.arange(120) % 40, True),
        ("label", [f"{n % 30}%" for n in range(120)], True),
        ("label", RANDOM.normal(size=12).round(3), True),
        ("label", np.arange(120) % 40, False),
        ("label", np.arange(120) % 30 * 3, False),
        ("severity", np.arange(120) % 10, False),
    ],
)
def test_measurements_are_refused_and_class_numbers_are_not(tmp_path, column, values, is_measured):
    touch_all(tmp_path, *(f"{n}.jpg" for n in range(len(values))))
    lines = [f"path,{column}", *(f"{n}.jpg,{value}" for n, value in enumerate(values))]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    dataset = read_dataset(tmp_path / "t.csv", DataOptions())
    if is_measured:
        with pytest.raises(SortalError, match="look like measurements"):
            require_classes(dataset)
    else:
        require_classes(dataset)
        assert len(dataset.classes) == len(set(values))


def test_findings_that_are_present_absent_unsure_or_not_mentioned():
    columns = {
        "Sex": [0, 1, 1, 0],
        "View": ["PA", "AP", "PA", "PA"],
        "Mass": ["1.0", "0.0", "-1.0", ""],
        "Nodule": ["1.0", "", "1.0", ""],
    }
    found = said(**columns)
    assert found.labels == [("Mass", "Nodule"), ("none",), ("Nodule",), ()]
    assert found.use.columns("kept") == ["Sex", "View"]
    assert "-1 in 1 cell" in found.notes[0]
    assert said(options={"label_column": "mass"}, **columns).labels == [("1",), ("0",), ("-1",), ()]


def test_a_leftover_column_is_never_the_task_unnamed():
    assert said(subject=[1, 2], gender="FM").labels == [(), ()]
    assert said("record", age=[50, 60], sex="FM").labels == [(), ()]
    assert said(subject=[1, 2], gender="FM", rhythm="NA").labels == [("N",), ("A",)]
    for column in ("gender", "source"):
        found = said(**{column: "FM"})
        assert (found.labels, found.use.label_is_guess) == ([("F",), ("M",)], True)
        assert f"learns {column!r}" in found.notes[0]
    with pytest.raises(SortalError, match="'age', 'colour'"):
        said(age=[1, 2], colour="rg")


def test_y_beside_other_coordinates_is_no_label():
    assert said(ClassId=[7], x=[1], y=[2]).labels == [("7",)]
    with pytest.raises(SortalError, match="no column named label"):
        said(kind="a", x=[4], y=[2])


LABELS = "aaaabbbbaaaabbbb"
EIGHT = [n // 2 for n in range(16)]


@pytest.mark.parametrize("name", ["record", "Recording ID", "source", "session_id", "video"])
def test_rows_of_one_origin_are_a_group_beside_patients(name):
    found = said(label=LABELS, patient=[n // 4 for n in range(16)], **{name: EIGHT})
    assert (found.group_columns, found.notes) == (("patient", name), ())


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"source": ["kaggle"] * 16}, "single value"),
        ({"source": [f"from {label}" for label in LABELS]}, "repeats the class"),
        ({"patient": EIGHT, "session": [1, 2] * 8}, "tie all training rows"),
        ({"source": "xy" * 8, "split": ["train"] * 12 + ["test"] * 4}, "both sides"),
        ({"source": "x" * 12 + "y" * 4, "split": ["train"] * 12 + ["test"] * 4}, "tie all"),
    ],
)
def test_a_column_that_would_leave_nothing_to_split_is_no_group(columns, reason):
    found = said(label=LABELS, **columns)
    assert set(found.group_columns) <= {"patient"}
    assert reason in found.notes[0]
