"""A run's folder changes whole or not at all, and only the run's own files change."""

import errno
import itertools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import waves

import sortal
from sortal import SortalError
from sortal.core.api.calls import Call
from sortal.core.api.publishing import publish
from sortal.core.runs.folder import open_run_folder

USERS = {"notes.txt": "mine", "export/photo.jpg": "mine", ".draft/letter": "mine", ".lock": "mine"}


def make_run(out, tag, command="train"):
    """Every file names its run, and each run has an export that the others lack."""

    def export(folder):
        folder.mkdir()
        for name in ("methods.txt", f"only-{tag}.svg"):
            (folder / name).write_text(tag)

    with open_run_folder(out, command) as folder:
        for name in ("model.onnx", "learnt.npz"):
            (folder.draft / name).write_text(tag)
        return publish(
            Call(command, {"options": {}, "tag": tag}),
            folder,
            summary=[],
            report=tag,
            metrics={"tag": tag},
            tables={"predictions.csv": [[tag]]},
            export=export,
        )


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def seen(folder):
    """What a user can open in the folder, apart from earlier runs and Sortal's hidden files."""
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    return {
        name: (folder / name).read_text()
        for name in names
        if not name.startswith((".sortal-", "earlier/"))
    }


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refuse_links(patch):
    def refuse(*_, **__):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    patch(os, "symlink", refuse)
    patch(os, "link", refuse)


def kill_at_every_step(start, has_links):
    """Publishes into copies of `start`, each in a process that is killed one operation later."""
    events = {"open", "os.rename", "os.symlink", "os.link", "os.remove", "os.rmdir", "os.mkdir"}
    make_run(f"{start}-warm", "warm")  # So that imports count as no steps.
    if not has_links:
        refuse_links(setattr)
    for step in itertools.count():
        out = shutil.copytree(start, f"{start}-{step}")
        if not (child := os.fork()):
            left = itertools.count(step, -1)
            sys.addaudithook(
                lambda event, _, left=left: (
                    event in events and not next(left) and os.kill(os.getpid(), signal.SIGKILL)
                )
            )
            make_run(out, "new")
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)


def killed_folders(start, has_links):
    here = Path(__file__)
    script = (
        f"import sys; sys.path += {[str(here.parent), str(here.parents[2])]}; "
        f"import {here.stem} as tests; tests.kill_at_every_step({str(start)!r}, {has_links})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    folders = (Path(f"{start}-{step}") for step in itertools.count())
    return list(itertools.takewhile(Path.exists, folders))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(("has_links", "has_run"), [(True, True), (True, False), (False, True)])
def test_a_kill_at_any_step_leaves_one_whole_run(tmp_path, has_links, has_run):
    start = put(tmp_path / "run", USERS)
    old = seen(make_run(start, "old").folder if has_run else start)
    new = seen(make_run(put(tmp_path / "expected", USERS), "new").folder)
    folders = killed_folders(start, has_links)
    states = list(map(seen, folders))
    assert len(states) > 40
    assert (states[0], states[-1]) == (old, new)
    for folder, state in zip(folders, states, strict=True):
        if has_links or "model.onnx" in state:
            assert state in (old, new), folder
        else:  # No file system call could do better: a part of one run, and the old one kept.
            assert state.items() <= old.items() or state.items() <= new.items(), folder
        if has_run and state != old:
            assert seen(folder / "earlier/1") | USERS == old, folder
        with open_run_folder(folder, "train"):
            pass
        assert seen(folder) in ([state] if state in (old, new) else [old, new]), folder
        assert not any(path.is_symlink() for path in folder.rglob("*"))


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("held", ["predictions.csv", "export/methods.txt", "run.json"])
def test_a_file_held_open_leaves_the_old_run(tmp_path, monkeypatch, has_links, held):
    def as_on_windows(source, target):
        if tmp_path / held in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "The file is used by another process")
        rename(source, target)

    make_run(tmp_path, "old")
    before, rename = everything(tmp_path), os.replace
    if not has_links:
        refuse_links(monkeypatch.setattr)
    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(SortalError, match=f"{Path(held).name}.*Close any program"):
        make_run(tmp_path, "new")
    assert everything(tmp_path) == before


def test_without_links_a_new_file_that_cannot_move_brings_the_old_run_back(tmp_path, monkeypatch):
    def scanned(source, target):
        if Path(source).parts[-2:] == ("new", "report.html"):
            raise PermissionError(errno.EACCES, "The file is used by another process")
        rename(source, target)

    make_run(tmp_path, "old")
    before, rename = everything(tmp_path), os.replace
    refuse_links(monkeypatch.setattr)
    monkeypatch.setattr(os, "replace", scanned)
    with pytest.raises(SortalError, match="report"):
        make_run(tmp_path, "new")
    assert everything(tmp_path) == before


def test_the_users_files_stay_where_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path, USERS | {"earlier/1/diary": "mine"}))
    for tag in "abc":
        make_run(".", tag)
    assert seen(tmp_path).items() >= USERS.items()
    assert sorted(path.name for path in tmp_path.glob("export/*.svg")) == ["only-c.svg"]
    assert seen(tmp_path / "earlier/1") == {"diary": "mine"}
    assert not USERS.keys() & seen(tmp_path / "earlier/3").keys()
    assert (tmp_path / "earlier/3/learnt.npz").read_text() == "b"


@pytest.mark.parametrize(
    "name", ["report.html", "run.json", "model.onnx", "learnt.npz", "export/methods.txt", "export"]
)
def test_a_clash_with_the_users_file_is_refused(tmp_path, name):
    before = everything(put(tmp_path, {name: "{}"}))
    with pytest.raises(SortalError, match="another --out"):
        make_run(tmp_path, "new")
    assert everything(tmp_path) == before


def test_a_run_of_another_command_is_refused_before_the_work(tmp_path):
    before = everything(make_run(tmp_path, "old").folder)
    with pytest.raises(SortalError, match="sortal train"), open_run_folder(tmp_path, "tune"):
        pytest.fail("The work began.")
    assert everything(tmp_path) == before


def test_no_link_leads_a_write_elsewhere(tmp_path):
    outside, out = put(tmp_path / "outside", {"a": "mine", "b": "mine"}), tmp_path / "run"
    make_run(out, "old")
    for name in ("report.html", "predictions.csv"):
        (out / name).unlink()
    (out / "report.html").symlink_to(outside / "a")
    (out / "predictions.csv").hardlink_to(outside / "b")
    record = json.loads((out / "run.json").read_text())
    record["files"]["../outside/a"] = ""
    (out / "run.json").write_text(json.dumps(record))
    make_run(out, "new")
    assert seen(outside) == {"a": "mine", "b": "mine"}


def train_on(names, out):
    signals, labels = waves(24, 30)
    return sortal.train(signals, np.array(names)[labels], out=out, folds=2)


def test_a_run_from_before_lists_is_told_from_the_users_files(tmp_path):
    record = json.loads((train_on(["a", "b"], tmp_path).folder / "run.json").read_text())
    own = {*record.pop("files"), "run.json"} - {"learnt.npz"}
    (tmp_path / "learnt.npz").unlink(missing_ok=True)
    (tmp_path / "run.json").write_text(json.dumps(record))
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    del metrics["command"]
    (tmp_path / "metrics.json").write_text(json.dumps(metrics, indent=2))
    users = {"export/labels.csv": "path,label", "export/logo.svg": "<svg/>", "scores.csv": "1,2"}
    train_on(["c", "d"], put(tmp_path, users))
    kept = tmp_path / "earlier/1"
    assert {path.relative_to(kept).as_posix() for path in kept.rglob("*.*")} == own
    assert {name: (tmp_path / name).read_text() for name in users} == users


def test_an_audit_from_before_records_is_replaced_only_by_an_audit(tmp_path):
    sortal.audit(*waves(24, 30), out=tmp_path)
    (tmp_path / "run.json").unlink()
    with pytest.raises(SortalError, match="sortal audit"):
        make_run(tmp_path, "new")
    sortal.audit(*waves(24, 30), out=tmp_path)
    assert seen(tmp_path / "earlier/1").keys() == {"report.html", "findings.csv"}


def test_runs_and_models_keep_their_own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, loaded = train_on(["calm", "storm"], "run"), sortal.load("run")
    second = train_on(["ebb", "flood"], "run")
    assert second.folder == Path("run")
    monkeypatch.chdir(tmp_path.parent)
    for model in (first.model, sortal.load(first), loaded, pickle.loads(pickle.dumps(loaded))):
        assert model.predict(waves(2, 30)[0]).labels == ["calm", "storm"]
        assert model.path == tmp_path / "run/earlier/1/model.onnx"
    assert "storm" in first.report.read_text()
    assert loaded.beside("report.html") == first.report
    assert second.model.classes == ["ebb", "flood"]

    shutil.rmtree(tmp_path / "run/earlier")
    assert loaded.beside("report.html") is None
    with pytest.raises(SortalError, match="no longer"):
        os.fspath(first)
