import json
import shutil
import sqlite3
import subprocess

import numpy as np
import pytest
from helpers import SORTAL, csv_rows
from PIL import Image

import sortal
from sortal import Gallery, SortalError
from sortal.core.features.feature_set import unit_rows
from sortal.domains.identity.index import Index
from sortal.domains.identity.store import Store
from sortal.domains.identity.verification import Round, Verification


def portrait(person, pose):
    """Each person is a pattern of coloured squares, and each pose another view of it."""
    squares = np.random.default_rng(person).integers(
        256, size=(3 + person % 4, 3 + person // 4, 3), dtype=np.uint8
    )
    image = Image.fromarray(squares).resize((120, 120), Image.Resampling.NEAREST)
    return image.crop((2 * pose, 3 * (pose % 2), 110 + pose, 112))


def save_people(folder, people, poses):
    folder.mkdir(exist_ok=True)
    for person in people:
        for pose in poses:
            portrait(person, pose).save(folder / f"{person:03}_{pose}.bmp")
    return folder


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery")
    assert "learnt" in sortal.enroll(
        folder / "g.db", save_people(folder / "d", range(10), range(3))
    )
    return folder / "g.db"


@pytest.fixture
def gallery(made, tmp_path):
    return shutil.copy(made, tmp_path / "g.db")


def test_known_people_are_accepted_and_strangers_are_not(gallery, cli, tmp_path):
    save_people(tmp_path / "new", [0, 7, 14], [3])
    (tmp_path / "new/empty.bmp").touch()
    status, output, _ = cli("identify", gallery, tmp_path / "new", "--top", 2)
    rows = csv_rows(output)
    assert (status, list(rows[0])[:5]) == (1, ["path", "label", "score", "accepted", "error"])
    assert [row["accepted"] for row in rows] == ["true", "true", "false", "false"]
    assert [row["label"] for row in rows[:2]] == ["000", "007"]
    assert float(rows[0]["score_2"]) < float(rows[0]["score"])
    claims = [
        sortal.verify(gallery, person, portrait(7, 3))[0].accepted for person in ("007", "001")
    ]
    assert claims == [True, False]
    assert cli("verify", gallery, "nobody", tmp_path / "new")[0] == 2


def test_a_rate_that_the_people_cannot_vouch_for_is_refused(gallery):
    with pytest.raises(SortalError, match=r"10 people.*from 0\.091"):
        sortal.identify(gallery, portrait(0, 3), false_accept_rate=0.01)
    opened = Gallery(gallery)
    assert opened.threshold(0.5).score < opened.threshold().score


@pytest.mark.parametrize(
    ("people", "kind"), [(1, "plain cosine"), (3, "plain cosine"), (6, "standardised cosine")]
)
def test_a_small_gallery_is_strict_and_says_how_it_matches(tmp_path, people, kind):
    assert kind in sortal.enroll(tmp_path / "g.db", save_people(tmp_path / "d", range(people), [0]))
    own, *others = sortal.identify(
        tmp_path / "g.db", [portrait(person, 0) for person in (0, 12, 13, 14)]
    )
    assert (own.label, own.accepted) == ("000", True)
    assert not any(one.accepted for one in others)


def test_the_same_picture_changes_nothing_and_cannot_be_two_people(gallery):
    before = gallery.read_bytes()
    assert "Enrolled 0" in sortal.enroll(gallery, portrait(3, 0), person="003")
    with pytest.raises(SortalError, match="same picture is '003'"):
        sortal.enroll(gallery, [portrait(12, 0), portrait(3, 0)], ["new", "other"])
    assert gallery.read_bytes() == before


def contents_of(path):
    with sqlite3.connect(path) as database:
        return [
            sorted(database.execute(f"SELECT * FROM {table}")) for table in ("facts", "templates")
        ]


def test_forgetting_leaves_nothing_of_the_person(gallery, made):
    sortal.enroll(gallery, [portrait(12, pose) for pose in range(3)], person="Ada King")
    facts, templates = contents_of(gallery)
    derived = [value[-64:] for name, value in facts if name in ("metric.mean", "metric.axes")]
    derived += [part[:32] for row in templates if row[1] == "Ada King" for part in (row[0], row[2])]
    sortal.forget(gallery, "ada king")
    assert contents_of(gallery) == contents_of(made)
    assert not any(trace in gallery.read_bytes() for trace in [b"Ada King", *derived])
    assert [path.name for path in gallery.parent.iterdir()] == ["g.db"]


def test_the_file_is_private_and_the_cache_gets_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("SORTAL_CACHE", str(tmp_path / "cache"))
    sortal.enroll(tmp_path / "g.db", portrait(0, 0), person="a")
    assert (tmp_path / "g.db").stat().st_mode & 0o077 == 0
    assert {path.stem for path in (tmp_path / "cache").iterdir()} == {"graphs"}


@pytest.mark.slow
def test_a_kill_or_a_second_writer_does_no_damage(gallery, tmp_path):
    dying = (
        "import os, sys, sortal, sortal.domains.identity.store as s; s.Store.learnt = None; "
        "refit = "
        "s.Store.refit\n"
    )
    dying += (
        "s.Store.refit = lambda self: (refit(self), os._exit(9)); sortal.forget(sys.argv[1], '001')"
    )
    assert subprocess.run([SORTAL[0], "-c", dying, gallery]).returncode == 9
    writers = [
        subprocess.Popen(
            [*SORTAL, "enroll", gallery, save_people(tmp_path / f"d{n}", [n], range(2))]
        )
        for n in (12, 13)
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert Gallery(gallery).people == [f"{n:03}" for n in (*range(10), 12, 13)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda database: database.execute("PRAGMA user_version = 9"), "newer"),
        (lambda database: database.execute("PRAGMA application_id = 1"), "not a Sortal gallery"),
        (lambda database: Store(database).put("signature", np.ones(4608)), "another extractor"),
    ],
)
def test_a_wrong_gallery_is_refused(gallery, change, cause):
    with sqlite3.connect(gallery) as database:
        change(database)
    for command in (sortal.identify, lambda *given: sortal.enroll(*given, person="a")):
        with pytest.raises(SortalError, match=cause):
            command(gallery, portrait(12, 0))


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes, " * 50)
    with pytest.raises(SortalError, match="not a gallery"):
        sortal.enroll(tmp_path / "notes.txt", portrait(0, 0), person="a")
    assert (tmp_path / "notes.txt").read_text() == "my notes, " * 50


def test_evaluating_a_gallery_leaves_out_enrolled_pictures(gallery, cli, tmp_path):
    data = save_people(tmp_path / "d", range(8, 12), [2, 3])
    status, output, _ = cli("evaluate", gallery, data, "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (status, metrics["rank_1"]["value"]) == (0, 1)
    assert metrics["strangers_accepted"]["value"] <= 1 / 4  # Ten people vouch for 9% at best.
    assert "Left out 2 enrolled" in output
    assert len(csv_rows(tmp_path / "run/scores.csv")) == 6 * 10


def embeddings():
    """Forty people, whose vectors vary far more along five nuisance directions than between
    people.
    """
    random, owners = np.random.default_rng(0), np.arange(40).repeat(6)
    nuisance = random.normal(0, 1, (240, 5)) @ random.normal(size=(5, 200))
    return random.normal(size=(40, 200))[owners] + nuisance + random.normal(
        0, 0.3, (240, 200)
    ), owners


@pytest.mark.parametrize("protocol", ["closed", "open", "disjoint"])
def test_the_experiment_learns_away_nuisance(tmp_path, protocol):
    run = sortal.biometrics(
        *embeddings(), embeddings=True, protocol=protocol, enrolled=2, out=tmp_path
    )
    assert run.metrics["rank_1"]["low"] < run.metrics["rank_1"]["value"] == 1
    assert run.metrics["equal_error_rate"]["value"] < 0.01
    assert ("strangers_accepted" in run.metrics) == (protocol == "open")
    assert "DET curve" in run.report.read_text()


def test_figures_on_known_scores():
    random, owners = np.random.default_rng(0), np.arange(100).repeat(20)
    scores = random.normal(0, 0.1, (2000, 100)) + 0.2 * (owners[:, None] == np.arange(100))
    figures = Verification(
        [Round(scores, np.arange(2000), owners, np.arange(100), 0.3, 0.2)]
    ).figures()
    assert figures["equal_error_rate"].value == pytest.approx(0.159, abs=0.01)
    assert figures["false_accept_rate"].value == pytest.approx(0.023, abs=0.002)
    assert figures["rank_1"].value == (scores.argmax(axis=1) == owners).mean()


def test_the_narrow_search_finds_what_the_full_one_does():
    random = np.random.default_rng(0)
    centroids = unit_rows(random.normal(size=(5000, 400)))
    index, probes = Index(centroids), unit_rows(centroids[:50] + random.normal(0, 0.05, (50, 400)))
    assert [index.best(probe, 1)[0][0] for probe in probes] == list(range(50))


@pytest.mark.slow
def test_a_gallery_keeps_one_scale_for_thermal_pictures(tmp_path):
    def thermal(person, pose, base=30_000):
        return np.asarray(portrait(person, pose).convert("L")) + np.uint16(base)

    pairs = [(person, pose) for person in range(3) for pose in range(2)]
    sortal.enroll(tmp_path / "g.db", [thermal(*pair) for pair in pairs], [p for p, _ in pairs])
    known, hotter = sortal.identify(tmp_path / "g.db", [thermal(1, 2), thermal(1, 2, 31_000)])
    assert known.label == "1"
    assert "beyond the gallery's scale" in hotter.error
