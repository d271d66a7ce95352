import json
import sys

import pytest
from helpers import SMALL, TINTS, encoded, texture
from laying_out import lay, read, said

import sortal
from sortal import SortalError
from sortal.core.data.layouts import parquet

pyarrow = pytest.importorskip("pyarrow", reason="the parquet extra is not installed")
write_table = pytest.importorskip("pyarrow.parquet").write_table


@pytest.fixture
def hub_set(tmp_path):
    features = {"image": {"_type": "Image"}, "label": {"names": ["red", "green"]}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    (tmp_path / "set/data").mkdir(parents=True)
    for seed, (part, labels) in enumerate({"train": [0, 1] * 5, "test": [0, 1, -1]}.items()):
        images = [
            {"bytes": encoded(texture(20 * seed + n, tint=TINTS[label])), "path": f"{n}.png"}
            for n, label in enumerate(labels)
        ]
        table = pyarrow.table({"image": images, "label": labels}, metadata=about)
        write_table(table, tmp_path / f"set/data/{part}-00000-of-00001.parquet")
    return tmp_path / "set"


def test_pictures_and_class_names_come_out_of_the_files(hub_set):
    dataset = read(hub_set)
    assert list(said(dataset).values())[9:] == [
        ("train", "green"),
        ("test", "red"),
        ("test", "green"),
        ("test",),
    ]
    assert dataset.examples[0].source == encoded(texture(0, tint=TINTS[0]))
    assert len(dataset.account.used) == len(dataset.account) == 2


@pytest.mark.slow
def test_it_trains(hub_set, tmp_path):
    assert sortal.train(hub_set, out=tmp_path / "run", settings=SMALL).model.classes == [
        "green",
        "red",
    ]


@pytest.mark.parametrize("data", ["", "t.parquet"])
def test_paths_and_lists_of_labels(tmp_path, data):
    lay(tmp_path, "img/a.jpg", "img/b.jpg")
    table = pyarrow.table({"file_name": ["img/a.jpg", "img/b.jpg"], "labels": [["x", "y"], ["y"]]})
    write_table(table, tmp_path / "t.parquet")
    assert said(read(tmp_path / data)) == {"img/a.jpg": ("", "x", "y"), "img/b.jpg": ("", "y")}


def test_refusals_name_their_cause(hub_set, tmp_path, monkeypatch):
    with pytest.raises(SortalError, match="not a readable Parquet"):
        read(lay(tmp_path / "clone", **{"train.parquet": "version 1"}))
    monkeypatch.setattr(parquet, "MAX_ROWS", 12)
    with pytest.raises(SortalError, match="limit of 12 rows"):
        read(hub_set)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(SortalError, match="needs the parquet extra"):
        read(hub_set)
