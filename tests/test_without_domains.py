"""The core works with every domain's folder deleted."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import csv_rows, waves

import sortal

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def core_alone(tmp_path_factory):
    """Runs Python on a copy of the package that has no domains, and gives its output."""
    folder = tmp_path_factory.mktemp("core")
    package = shutil.copytree(Path(sortal.__file__).parent, folder / "sortal")
    for domain in filter(Path.is_dir, list((package / "domains").iterdir())):
        shutil.rmtree(domain)

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert Path(python("-c", "import sortal; print(sortal.__file__)")).parent == package
    return python


def test_pictures_are_trained_on_and_predicted(core_alone, photos, tmp_path):
    core_alone("-m", "sortal", "train", photos, "--out", tmp_path, "--set", "size=56")
    rows = csv_rows(core_alone("-m", "sortal", "predict", tmp_path, photos / "green"))
    assert [row["label"] for row in rows] == ["green"] * 20


def test_signals_are_trained_on_and_predicted(core_alone, tmp_path):
    (signals, labels), table, out = waves(20, 30), tmp_path / "signals.csv", tmp_path / "run"
    np.savetxt(table, np.column_stack([signals, labels]), delimiter=",")
    core_alone("-m", "sortal", "train", table, "--out", out, "--set", "features=168")
    rows = csv_rows(core_alone("-m", "sortal", "predict", out, table))
    assert [int(row["label"]) for row in rows] == labels.tolist()


def test_the_methods_and_commands_that_remain_are_listed(core_alone):
    methods = core_alone("-m", "sortal", "methods")
    listed = {line.split()[0].rstrip(":") for line in methods.splitlines() if line[:1].isalpha()}
    assert {"probe", "kernels"} <= listed
    assert "traces" not in listed
    assert {"train", "predict"} <= set(core_alone("-m", "sortal", "--help").split())
