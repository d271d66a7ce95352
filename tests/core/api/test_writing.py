"""Every command replaces only what Sortal made, of the same kind."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, csv_rows, make_folders, texture
from PIL import Image

import sortal
from sortal import SortalError
from sortal.core.files import Kind, atomic_text, save_beside_others


@pytest.fixture
def run(run):
    return run.folder


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"path,label\n0.png,red\n"),
        ("a.csv", b"path,label,confidence,familiar,error,checked by\n0.png,red,1,true,,me\n"),
        ("a.csv", b"path,truth,label,confidence,group,fold,familiar\n"),
        ("a.csv", b'[\n{"path": "0.png", "label": "red"}\n]\n'),
        ("a.csv", b"SQLite format 3\0\xff\xfe"),
        ("a.csv.partial", b"half a download"),
    ],
)
def test_predict_leaves_other_files_alone(cli, run, photos, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    status, _, messages = cli("predict", run, photos / "red/0.png", "--out", tmp_path / "a.csv")
    assert (status, files_in(tmp_path)) == (2, {tmp_path / name: content})
    assert "would be overwritten" in messages


@pytest.mark.parametrize("flags", [[], ["--json"], ["--top", 2, "--probabilities", "--tile", 48]])
def test_predict_replaces_its_own_answers(cli, run, photos, tmp_path, flags):
    users = {tmp_path / name: b"mine" for name in (".a.txt.lock", ".a.txt.draft")}
    for path, content in users.items():
        path.write_bytes(content)
    for name in ("red", "blue"):
        command = ["predict", run, photos / name / "0.png", "--out", tmp_path / "a.txt", *flags]
        assert cli(*command)[0] == 0
    found = files_in(tmp_path)
    assert b"blue/0.png" in found.pop(tmp_path / "a.txt")
    assert found == users


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_safe_under_another_name(cli, run, photos, tmp_path, link):
    answers = tmp_path / "answers.csv"
    cli("predict", run, photos / "red/0.png", "--out", answers)
    link(tmp_path / "twin.csv", answers)
    before = files_in(tmp_path)
    assert "is an input" in cli("predict", run, answers, "--out", tmp_path / "twin.csv")[2]
    assert files_in(tmp_path) == before


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with (
        pytest.raises(SortalError, match="overwritten"),
        atomic_text(tmp_path / "a", Kind("a draft", b"draft".__eq__)),
    ):
        (tmp_path / "a").write_text("mine")
    assert files_in(tmp_path) == {tmp_path / "a": b"mine"}


def test_unfamiliar_pictures_are_sorted_apart(run, photos, tmp_path):
    stripes = (np.indices((96, 96))[0] // 6 % 2 * 255).astype(np.uint8)
    Image.fromarray(stripes).save(tmp_path / "stripes.png")
    sortal.predict(run, [tmp_path / "stripes.png", photos / "red/1.png"], sort_into=tmp_path / "s")
    found = {path.relative_to(tmp_path / "s").as_posix() for path in tmp_path.glob("s/*/*")}
    assert found == {"unfamiliar/stripes.png", "red/1.png"}


def test_guesses_never_join_labelled_data(photos, tmp_path):
    data = make_folders(tmp_path / "d", {"train/red": 6, "train/blue": 6})
    trained = sortal.train(data, out=tmp_path / "run", settings=SMALL)
    shared, before = shutil.copy(trained.model.path, tmp_path), files_in(data)
    attempts = [(trained, photos, data / name) for name in (".", "train", "train/red")]
    attempts += [(shared, inputs, data / "train") for inputs in (photos / "red/0.png", data)]
    for model, inputs, into in attempts:
        with pytest.raises(SortalError, match="mix guesses"):
            sortal.predict(model, inputs, sort_into=into)
    assert files_in(data) == before
    sortal.predict(trained, photos / "red/0.png", sort_into=data / "sorted")
    assert len(sortal.predict(trained, data)) == 12


def test_sorting_into_the_users_folder_can_be_repeated(run, photos, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    first = [photos / "red/0.png", photos / "blue/0.png"]
    sortal.predict(run, first, sort_into=tmp_path)
    (tmp_path / ".sortal-sorted").unlink()  # The first release left none.
    for inputs in (first, photos / "green/0.png"):
        sortal.predict(run, inputs, sort_into=tmp_path)
    assert len(list(tmp_path.glob("*/*.png"))) == 3


@pytest.mark.parametrize("has_links", [True, False])
def test_a_cut_off_copy_never_has_the_real_name(tmp_path, monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    def fill_the_disk(path, content):
        write(path, content[:2])
        assert not list(tmp_path.glob("[!.]*"))
        raise OSError(errno.ENOSPC, "No space left on device")

    write = Path.write_bytes
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    with monkeypatch.context() as patch, pytest.raises(SortalError, match="No space"):
        patch.setattr(Path, "write_bytes", fill_the_disk)
        save_beside_others(b"whole", tmp_path, "a.jpg")
    for content in (b"whole", b"other", b"whole"):
        save_beside_others(content, tmp_path, "a.jpg")
    assert files_in(tmp_path) == {tmp_path / "a.jpg": b"whole", tmp_path / "a-2.jpg": b"other"}


@pytest.mark.parametrize("stem", ["report", "run", "explained", "notes"])
def test_forensics_replaces_nothing_else_in_a_folder_of_sortals(run, tmp_path, stem):
    out, picture = shutil.copytree(run, tmp_path / "out"), tmp_path / f"{stem}.png"
    texture(1).save(picture)
    if stem == "explained":
        sortal.explain(run, picture, out=out)
    (out / "notes.html").write_text("mine")
    before = files_in(out)
    with pytest.raises(SortalError, match="would be overwritten"):
        sortal.forensics(picture, out=out)
    assert files_in(out) == before


def test_forensics_replaces_its_own_pages_but_not_an_input(tmp_path):
    for seed in (1, 2):
        texture(seed).save(tmp_path / "a.png")
        (found,) = sortal.forensics(tmp_path / "a.png", out=tmp_path)
        assert found.sha256 in (tmp_path / "a.json").read_text()
    with pytest.raises(SortalError, match="is an input"):
        sortal.forensics(tmp_path, out=tmp_path)


def test_a_stopped_forge_can_be_started_again(photos, tmp_path, monkeypatch):
    def stop(path, content):
        write(path, content)
        assert not list(tmp_path.glob("[!.]*"))
        raise KeyboardInterrupt

    write = Path.write_bytes
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "write_bytes", stop)
        sortal.forge(photos / "red", out=tmp_path, pairs=3, size=96)
    (tmp_path / ".sortal-draft/images").mkdir(parents=True, exist_ok=True)  # As after a kill.
    sortal.forge(photos / "red", out=tmp_path, pairs=3, size=96)
    assert len(csv_rows(tmp_path / "labels.csv")) == len(list(tmp_path.glob("images/*"))) > 0


@pytest.mark.slow
def test_anothers_checkpoint_is_not_replaced(photos, tmp_path):
    from safetensors.numpy import save_file

    save_file({"weight": np.ones(3)}, tmp_path / "checkpoint.safetensors", {"format": "pt"})
    before = files_in(tmp_path)
    with pytest.raises(SortalError, match="not a checkpoint that Sortal wrote"):
        sortal.train(photos, out=tmp_path, method="small-cnn", settings={"epochs": 1, "size": 16})
    assert files_in(tmp_path) == before
