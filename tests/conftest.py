import os
from pathlib import Path

import pytest
from helpers import make_folders
from hypothesis import HealthCheck, settings

import sortal
from sortal.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SORTAL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder per class: 20 each of red, green and blue."""
    return make_folders(tmp_path_factory.mktemp("photos"), {"red": 20, "green": 20, "blue": 20})


@pytest.fixture(scope="session")
def run(photos, tmp_path_factory):
    return sortal.train(photos, out=tmp_path_factory.mktemp("run"), settings={"size": 56})


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives its status, output and messages."""

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return call
