import subprocess
import time

import numpy as np
import pytest
from helpers import SORTAL, TINTS, csv_rows, make_folders, texture

import sortal
from sortal.core.model.model import Model


def with_patch(seed):
    picture, corner = texture(seed, (128, 96)), np.random.default_rng(seed).integers((96, 64))
    if seed % 2 == 0:
        picture.paste(TINTS[0], (*corner, *(corner + 32)))
    return picture, corner


@pytest.fixture(scope="module")
def patches_run(tmp_path_factory):
    pictures = [with_patch(seed)[0] for seed in range(40)]
    labels = ["patch", "plain"] * 19 + ["plain", "patch"]
    return sortal.train(
        pictures, labels, out=tmp_path_factory.mktemp("patches"), settings={"size": 112}
    )


@pytest.mark.slow
@pytest.mark.parametrize("by_occlusion", [False, True])
def test_the_peak_lies_in_the_patch(patches_run, by_occlusion):
    model = sortal.load(patches_run)
    if by_occlusion:
        model.outputs.remove("evidence")
    hits = []
    for picture, corner in map(with_patch, range(100, 112, 2)):
        (found,) = model.explain(picture)
        assert found.prediction == model.predict(picture)[0]
        peak = (np.array(np.unravel_index(found.heat.argmax(), found.heat.shape)) + 0.5)[::-1]
        hits.append((abs(peak / found.heat.shape * picture.size - corner - 16) <= 20).all())
    assert sum(hits) >= 5


def test_evidence_averages_to_the_scores(run):
    outputs = run.model.run({"picture": np.asarray(texture(0))}, ["probabilities", "evidence"])
    assert outputs["evidence"].shape == (3, 4, 4)
    assert (
        np.corrcoef(outputs["evidence"].mean(axis=(1, 2)), np.log(outputs["probabilities"]))[0, 1]
        > 0.98
    )


def test_the_report_explains_its_mistakes(patches_run):
    page = patches_run.report.read_text()
    assert "heat map of what" in page
    assert "Nearest: " in page


def test_a_signal_is_explained_along_its_length(tmp_path):
    signals = np.random.default_rng(0).normal(0, 0.1, (40, 120))
    signals[1::2, 80:90] += np.hanning(10) * 2
    model = sortal.train(
        signals, ["flat", "bump"] * 20, out=tmp_path, settings={"features": 840}
    ).model
    (found,) = model.explain(signals[1])
    assert 70 <= found.heat.argmax() * 5 <= 95
    assert found.overlay().size == (640, 160)


def test_the_command_keeps_equal_names_apart(cli, run, photos, tmp_path):
    inputs = photos / "red/0.png", photos / "blue/0.png", tmp_path / "missing.png"
    status, output, _ = cli("explain", run.folder, *inputs, "--out", tmp_path / "maps")
    assert status == 1
    assert [row["label"] for row in csv_rows(output)] == ["red", "blue", ""]
    assert {p.name for p in tmp_path.glob("maps/*.png")} == {
        "0.png",
        "0.heatmap.png",
        "0-2.png",
        "0-2.heatmap.png",
    }
    assert cli("explain", run.folder, inputs[0], "--out", tmp_path, "--label", "pink")[0] == 2


def test_bench(cli, run):
    assert sortal.bench(run.folder, seconds=0.2).per_second > 0
    assert "a second" in cli("bench", run.folder, "--seconds", 0.1)[1]


def test_bulk_prediction_ends_with_advice(cli, run, photos):
    assert "No need to retrain" in cli("predict", run.folder, photos)[2]
    assert "mix of classes has changed" in cli("predict", run.folder, *[photos / "red"] * 3)[2]


@pytest.mark.slow
def test_a_killed_bulk_prediction_resumes(cli, run, photos, tmp_path, monkeypatch):
    data = make_folders(tmp_path / "d", {"a": 30})
    inputs, out = [data, *[photos] * 15], tmp_path / "out.csv"
    journal = tmp_path / "out.csv.partial"
    with subprocess.Popen([*SORTAL, "predict", run.folder, *inputs, "--out", out]) as process:
        while not journal.exists() or journal.stat().st_size < 30_000:
            time.sleep(0.01)
        process.kill()
    assert not out.exists()
    journal.write_bytes(journal.read_bytes()[:-9])
    done, asked, answer = journal.read_text().count("\n") - 1, [], Model.answer
    expected = cli("predict", run.folder, *inputs)[1]
    monkeypatch.setattr(Model, "answer", lambda *given: asked.append(1) or answer(*given))
    assert cli("predict", run.folder, *inputs, "--out", out)[0] == 0
    assert (out.read_text(), len(asked)) == (expected, 930 - done)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d", "out.csv"]
