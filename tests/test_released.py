"""What the released version stored opens today and gives the same answers; its manual works.

No weights may be committed, so the released commit is unpacked from git and writes the files anew.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from manual import examples_of, pages_of, run_examples
from released import questions

import sortal
from sortal.domains.studies.trials import TrialStore

RELEASED = "d82aa215962d853aa00c246e43410bf88177a73f"
ROOT = Path(__file__).resolve().parents[1]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def old_source(tmp_path_factory):
    git = ["git", "-C", ROOT]
    if not shutil.which("git") or subprocess.run([*git, "cat-file", "-e", RELEASED]).returncode:
        pytest.skip(f"the git history, with the released commit {RELEASED[:7]}, is absent")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run([*git, "archive", "--output", folder / "source.zip", RELEASED], check=True)
    shutil.unpack_archive(folder / "source.zip", folder)
    return folder


@pytest.fixture(scope="session")
def stored(old_source, tmp_path_factory):
    """The folder of inputs, and of the files that the released code made of them."""
    folder = tmp_path_factory.mktemp("stored")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(old_source / name) for name in ("src", "tests")),
        "SORTAL_CACHE": str(tmp_path_factory.mktemp("released-cache")),
    }
    command = [sys.executable, ROOT / "tests/released/writing.py"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder


@pytest.fixture
def old(stored, old_source, monkeypatch):
    """The released code's answers. The test runs among the stored files."""
    monkeypatch.chdir(stored)
    answers = json.loads(Path("answers.json").read_text())
    assert Path(answers["source"]).is_relative_to(old_source)
    return answers


def leaves(value, place=""):
    if isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, list | tuple):
        parts = [("length", len(value)), *enumerate(value)]
    else:
        return {place: value}
    return {at: leaf for key, part in parts for at, leaf in leaves(part, f"{place}/{key}").items()}


def assert_same(today, released):
    """Today's answers may have more fields, but none may be lost or changed."""
    found, wanted = leaves(today), leaves(released)
    assert len(wanted) > 1
    assert {at: found.get(at, "absent") for at in wanted} == pytest.approx(wanted, abs=2e-4)


def assert_retrained_alike(today, released, name):
    """The beats have a rare class, whose odds the release set too low: only the labels are kept."""
    if name.endswith("beats"):
        released = [
            {key: cell for key, cell in row.items() if not isinstance(cell, float)}
            for row in released
        ]
    assert_same(today, released)


@pytest.mark.parametrize("name", questions.MODELS)
def test_a_model_file_gives_the_same_answers(name, old):
    assert any(answer["label"] for answer in old["models"][name]["answers"])
    assert_same(questions.model_answers(name), old["models"][name])


def test_a_gallery_gives_the_same_answers_and_takes_changes(old, tmp_path):
    gallery = shutil.copy("people.db", tmp_path)
    assert_same(questions.gallery_answers(gallery), old["gallery"])
    sortal.enroll(gallery, "new-photos", person="newcomer")
    sortal.forget(gallery, "person0")
    assert set(sortal.Gallery(gallery).people) == {"newcomer", *(f"person{n}" for n in range(1, 5))}


@pytest.mark.parametrize("name", questions.STUDIES)
def test_a_study_opens_whole_and_gives_the_same_answers_again(name, old):
    folder = Path("studies", name)
    keys, predictions = (
        [path.stem for path in folder.glob("trials/*")],
        questions.predictions_of(folder),
    )
    assert not questions.compare(name).metrics["failed"]
    assert_retrained_alike(questions.predictions_of(folder), predictions, name)
    trials = [TrialStore(folder / "trials").load(key) for key in keys]
    assert len(trials) == 4 and all(len(one.answers.probabilities) for one in trials)


@pytest.mark.parametrize(
    "folder", ["models/picture", "models/tiles", "models/signal", "models/beats", "studies/beats"]
)
def test_a_run_is_repeated(folder, old, tmp_path):
    again = sortal.repeat(folder, out=tmp_path)
    assert "The data differ" not in again.summary
    assert_retrained_alike(
        questions.predictions_of(again), questions.predictions_of(folder), folder
    )


@pytest.mark.parametrize("card", questions.CARDS)
def test_saved_labels_are_trained_on_and_labelling_goes_on(card, old, tmp_path, start_server):
    run = questions.train_on_labels(card, tmp_path)
    assert_same(questions.predictions_of(run), questions.predictions_of(f"labelled/{card}"))
    flags = [f"--{name}={value}" for name, value in questions.CARDS[card].items()]
    _, address = start_server("label", card, *flags)
    screen = httpx.post(f"{address}screen", json={"tab": "a"}, timeout=60, trust_env=False).json()
    assert screen["labelled"] == old["labelled"][card] == screen["total"] - 2
    assert {name for name, _ in screen["classes"]} == {"=red", "grün"}


def test_every_command_and_flag_remains(old):
    assert "sortal train --split random" in old["command_line"]
    assert not set(old["command_line"]) - set(questions.command_line())


def test_every_python_name_and_keyword_remains(old, tmp_path):
    assert "train(out=)" in old["python_names"]
    assert not set(old["python_names"]) - set(questions.python_names())
    # These keywords are in no signature.
    run = sortal.train("signals.csv", out=tmp_path, settings=questions.FEW, **old["data_options"])
    assert run.model.classes == old["models"]["signal"]["classes"]
    assert (
        len(sortal.predict("models/picture", "new-photos/0.jpg", tile=100, overlap=0, fps=1)) == 2
    )


def test_the_released_manual_works(old_source, run, photos, cli, tmp_path):
    """A page whose examples are all still in the manual is left to test_docs.py."""
    todays = {example for page in pages_of(ROOT) for example in examples_of(page)}
    pages = list(filter(examples_of, pages_of(old_source)))
    assert len(pages) == 10
    for page in pages:
        if not todays.issuperset(examples_of(page)):
            run_examples(page, tmp_path / page.stem, run, photos, cli)
