"""Other installs, other systems and failing hardware, simulated."""

import mimetypes
import subprocess
import sys

import onnxruntime
import pytest
from fastapi.testclient import TestClient
from helpers import csv_rows
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail

from sortal.core.methods.backbones import warn_of_licence
from sortal.core.model import runtime
from sortal.web.guards import Limits
from sortal.web.hosting import guarded_app

EXTRAS = "torch timm fastapi starlette uvicorn cv2 c2pa wfdb distributed pandas".split()


def python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.slow
def test_help_works_without_any_extra():
    shown = python(
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(self, name, *_):\n"
        f"        if name in {EXTRAS}: raise ModuleNotFoundError(name=name)\n"
        "sys.meta_path.insert(0, Absent())\n"
        "import sortal; help(sortal)"
    )
    assert all(f"{name}(" in shown for name in ("train", "label", "serve", "forensics"))


@pytest.mark.slow
def test_networks_are_reached_from_the_package():
    assert python("import sortal; print(sortal.networks.__name__)") == "sortal.networks\n"


def test_scripts_and_styles_keep_their_types_whatever_the_registry_says():
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)
    client = TestClient(guarded_app("Test", Limits()), base_url="http://127.0.0.1")
    for name, media_type in (("predict.js", "text/javascript"), ("page.css", "text/css")):
        assert client.get(f"/static/web/{name}").headers["content-type"].startswith(media_type)


@pytest.mark.parametrize("fails_at", ["start", "run"])
def test_a_failing_gpu_leaves_the_answers_clean(cli, run, photos, monkeypatch, fails_at):
    class Lost:
        def __init__(self, working):
            self.working = working

        def __getattr__(self, name):
            return getattr(self.working, name)

        def run(self, *_):
            raise EPFail("CUDA failure 700")

    def create(session, providers, *others):
        if "CUDAExecutionProvider" not in providers:
            return real(session, providers, *others)
        real(session, ["CPUExecutionProvider"], *others)
        if fails_at == "start":
            raise RuntimeError("CUDA failure 100")
        session._sess = Lost(session._sess)

    real = onnxruntime.InferenceSession._create_inference_session
    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", create)
    monkeypatch.setattr(runtime, "has_gpu", lambda: True)
    monkeypatch.setattr(runtime, "_is_int8", lambda _: False)
    status, output, messages = cli("predict", run.folder, photos / "green")
    assert (status, [row["label"] for row in csv_rows(output)]) == (0, ["green"] * 20)
    assert "the CPU takes over" in messages


@pytest.mark.parametrize(
    ("licence", "warns"),
    [
        *((name, True) for name in ("apple-amlr", "gemma", "other", "not stated", "cc-by-sa-4.0")),
        *((name, False) for name in ("apache-2.0", "MIT", "bsd-3-clause", "cc-by-4.0")),
    ],
)
def test_any_licence_not_known_to_be_permissive_is_told(caplog, licence, warns):
    warn_of_licence("some_net", licence)
    assert (licence in caplog.text) == warns
