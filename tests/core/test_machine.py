"""Kills, full disks, damaged caches and missing weights."""

import errno
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import SMALL, SORTAL, make_folders

import sortal
from sortal import SortalError
from sortal.core.features import dinov2
from sortal.core.features.cache import Cache
from sortal.core.features.extractor import Extractor
from sortal.core.runs.folder import open_run_folder


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SORTAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_run_computes_no_feature_and_keeps_the_first(run, photos, tmp_path, monkeypatch):
    data = shutil.copytree(photos, tmp_path / "data")
    monkeypatch.delattr(Extractor, "__call__")
    first = sortal.train(data, out=data / "run", settings=SMALL).model.path.read_bytes()
    shutil.copy(data / "red/0.png", data / "run/figure.png")
    second = sortal.train(data, out=data / "run", settings=SMALL, seed=1)
    assert second.model.classes == ["blue", "green", "red"]
    assert (data / "run/earlier/1/model.onnx").read_bytes() == first


def test_two_runs_cannot_share_a_folder(photos, tmp_path):
    with open_run_folder(tmp_path), pytest.raises(SortalError, match="Another run"):
        sortal.train(photos, out=tmp_path)


def test_a_folder_that_cannot_be_made_is_refused(photos):
    with pytest.raises(SortalError, match="Cannot write"):
        sortal.train(photos, out=photos / "red/0.png/run")


def test_a_full_disk_leaves_the_earlier_run_whole(run, photos, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    out = shutil.copytree(run.folder, tmp_path / "run")
    before = {path: path.read_bytes() for path in out.rglob("[!.]*.*")}
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(SortalError, match="No space"):
        sortal.train(photos, out=out, settings=SMALL, seed=1)
    assert before == {path: path.read_bytes() for path in out.rglob("[!.]*.*")}


def cached_rows(folder):
    try:
        with sqlite3.connect(f"file:{folder}/features.sqlite?mode=ro", uri=True) as database:
            return database.execute("SELECT COUNT(*) FROM uses").fetchone()[0]
    except sqlite3.Error:
        return 0


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_kill_keeps_the_earlier_run_and_the_features(run, photos, empty_cache, tmp_path, how):
    out = shutil.copytree(run.folder, tmp_path / "run")
    command = [*SORTAL, "train", photos, "--out", out, "--set", "size=518"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not cached_rows(empty_cache) and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(how)
        assert "Traceback" not in process.stderr.read()
    assert cached_rows(empty_cache)
    assert sortal.load(out).predict(photos / "red/0.png").labels == ["red"]
    assert sortal.train(photos, out=out, settings=SMALL).metrics["accuracy"]["value"] == 1


def test_the_cache_is_private_bounded_and_drops_the_oldest(empty_cache, monkeypatch):
    monkeypatch.setenv("SORTAL_CACHE_GB", str(1 / 1024))
    for number in range(30):
        with Cache("test") as cache:
            cache.put(bytes([number]), bytes(100_000))
            assert cache.get(b"\0")
    with Cache("test") as cache:
        assert (bool(cache.get(b"\1")), bool(cache.get(b"\x1d"))) == (False, True)
    assert (empty_cache / "test.sqlite").stat().st_size < 1.1 * 2**20
    assert all(path.stat().st_mode & 0o077 == 0 for path in [empty_cache, *empty_cache.iterdir()])


@pytest.mark.parametrize(
    "spoil", [lambda b: b"junk" * 999, lambda b: b.replace(b"value!", b"wrong!")]
)
def test_a_damaged_cache_is_rebuilt(empty_cache, spoil):
    with Cache("test") as cache:
        cache.put(b"key", b"value!")
    (empty_cache / "test.sqlite").write_bytes(spoil((empty_cache / "test.sqlite").read_bytes()))
    with Cache("test") as cache:
        assert cache.get(b"key") is None
        cache.put(b"key", b"again")
    with Cache("test") as cache:
        assert cache.get(b"key") == b"again"


def test_training_works_without_a_cache(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("SORTAL_CACHE", str(photos / "red/0.png/cache"))
    assert sortal.train(photos, out=tmp_path, settings=SMALL).metrics["accuracy"]["value"] == 1


@pytest.mark.slow
def test_two_scripts_without_a_main_guard_share_a_cache_offline(run, empty_cache, tmp_path):
    data = make_folders(tmp_path / "d", {"a": 30, "b": 30})
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, sortal, sys\nmultiprocessing.set_start_method('spawn')\n"
        f"sortal.train(sys.argv[1], out=sys.argv[2], settings={SMALL})"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    both = [
        subprocess.Popen([sys.executable, script, data, tmp_path / n], env=offline) for n in "xy"
    ]
    assert [process.wait() for process in both] == [0, 0]
    assert (tmp_path / "x/model.onnx").read_bytes() == (tmp_path / "y/model.onnx").read_bytes()


def test_missing_weights_give_one_message(photos, empty_cache, tmp_path):
    bare = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = [*SORTAL, "train", photos, "--out", tmp_path / "run", "--quiet"]
    done = subprocess.run(command, env=bare, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "--weights" in done.stderr


def test_cut_off_weights_are_refused(empty_cache, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"half")
    with pytest.raises(SortalError, match="cut off"):
        dinov2.dinov2(56, tmp_path)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
def test_only_the_allowed_cores_are_used():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from sortal.core.workers import usable_cores; print(usable_cores())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


@pytest.mark.slow
def test_with_a_gpu_the_model_is_in_float_and_runs_without_one(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(dinov2, "has_gpu", lambda: True)
    run = sortal.train(photos, out=tmp_path, settings={"size": 28})
    assert b"MatMulInteger" not in run.model.path.read_bytes()
    assert run.predict(photos / "red" / "0.png")[0].label == "red"
