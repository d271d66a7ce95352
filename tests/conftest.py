import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import SORTAL, make_folders
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import sortal
from sortal.cli.main import main

# Two test processes share the cores, so idle threads must sleep rather than spin.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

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


@pytest.fixture
def start_server():
    """Starts a serving command on a free loopback port, and gives its process and address."""
    processes = []

    def start(*arguments):
        command = [*SORTAL, *map(str, arguments), "--port", "0"]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        for line in processes[-1].stderr:
            if found := re.search(r"Open (http://127.0.0.1:\d+/)", line):
                return processes[-1], found[1]
        pytest.fail(f"The server did not start: {line}")

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def page():
    """A Chromium tab that fails the test on any script error or request to another host."""
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if chromium is None:
        pytest.skip("there is no chromium on the PATH, and CHROMIUM is not set")
    flags = [
        "--disable-background-networking",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
    ]
    faults = []
    with sync_playwright() as playwright:
        tab = (
            playwright.chromium.launch(executable_path=chromium, args=flags)
            .new_context()
            .new_page()
        )
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on(
            "request",
            lambda one: re.match("http://127|blob:|data:|file:", one.url) or faults.append(one),
        )
        yield tab
    assert not faults
