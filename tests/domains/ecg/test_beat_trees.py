import numpy as np
import pytest
import wfdb
from helpers import csv_rows

import sortal
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up, read_dataset
from sortal.core.methods.base import Workspace
from sortal.core.methods.registry import default_method
from sortal.core.scoring.splits import Subset
from sortal.domains.ecg.aami import figures
from sortal.domains.ecg.beat_context import measure_beats
from sortal.domains.ecg.beat_method import BeatTrees
from sortal.domains.ecg.record_specs import CONTEXT_COLUMNS

LONE = "NNNNNNNSNNNNNNNVNNNN" * 12


def ecg(classes, seed, rate):
    """A made-up lead, and its beats' samples. S is early with a P wave turned over; V is wide."""
    random = np.random.default_rng(seed)
    is_s, is_v = (np.array(list(classes)) == name for name in "SV")
    intervals = np.where(is_s | is_v, 0.62, np.where(np.roll(is_s | is_v, 1), 1.2, 1))
    times = np.cumsum(random.uniform(0.8, 1.1) * intervals + random.normal(0, 0.015, len(is_s)))
    lead = random.normal(0, 0.01, int((times[-1] + 1) * rate))
    samples, offsets = np.round(times * rate).astype(int), np.arange(-rate // 3, rate // 2)
    for at, s, v in zip(samples, is_s, is_v, strict=True):
        waves = [(0, 0.045, -1.3), (0.25, 0.07, 0.4)]
        if not v:
            waves = [(-0.16, 0.03, -0.08 if s else 0.13), (0, 0.016, 1), (0.25, 0.06, 0.2)]
        for centre, width, height in waves:
            lead[at + offsets] += height * np.exp(-(((offsets / rate - centre) / width) ** 2))
    return lead, samples


def write(folder, name, classes, seed, *, rate=200, lead="MLII", gain=1):
    signal, samples = ecg(classes, seed, rate)
    place = {"write_dir": str(folder)}
    wfdb.wrsamp(name, rate, ["mV"], [lead], gain * signal[:, None], fmt=["16"], **place)
    wfdb.wrann(name, "atr", samples, list(classes), fs=rate, **place)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lone")
    for seed in range(5):
        write(folder, f"r{seed}", LONE, seed)
    rows = [f"r{seed},{'test' if seed > 3 else 'train'}" for seed in range(5)]
    (folder / "records.csv").write_text("\n".join(["path,split", *rows]))
    return folder / "records.csv"


@pytest.fixture(scope="module")
def dataset(table):
    return cut_up(read_dataset(table, DataOptions()), DataOptions(), None)


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    return sortal.train(table, out=tmp_path_factory.mktemp("trees"), settings={"made_up": 10})


def test_the_file_gives_the_scored_answers(run, table):
    assert (run.metrics["method"], run.model.card.input.description) == ("beat-trees", 2)
    rows, answers = csv_rows(run.folder / "predictions.csv"), run.predict(table.parent / "r4")
    assert answers.labels == [row["label"] for row in rows] == list(LONE)
    assert "outlier" not in run.metrics["findings"]
    np.testing.assert_allclose(
        [one.confidence for one in answers], [float(row["confidence"]) for row in rows], atol=1e-4
    )


def test_lone_early_beats_teach_a_mostly_ectopic_record_on_another_lead(run, tmp_path):
    write(tmp_path, "most", "NSSSSSNNSSSS" * 20, 9, rate=128, lead="V1", gain=-0.3)
    scored = sortal.evaluate(run.model, tmp_path, leads="V1", out=tmp_path / "out")
    own = scored.metrics["aami"]["records"]["most"]["S"]
    assert own["beats"] == 180
    assert own["sensitivity"] > 0.9 and own["positive_predictivity"] > 0.9
    assert "Beats by record" in scored.report.read_text()


def test_the_report_has_the_standards_figures(run):
    aami = run.metrics["aami"]
    assert aami["gross"] == aami["records"]["r4"]
    assert (aami["gross"]["V"]["beats"], aami["average"]["V"]["sensitivity"]) == (12, 1)
    assert aami["gross"]["F"]["sensitivity"] is None
    assert "A" in aami["beat_types"]["S"]
    assert "A a J S n" in run.report.read_text()


def test_fusion_and_unknown_beats_called_ventricular_are_excused():
    counts = np.array(
        [[80, 2, 1, 0, 0], [3, 6, 1, 0, 0], [1, 1, 8, 0, 0], [1, 1, 5, 0, 0], [0, 4, 4, 0, 0]]
    )
    found = figures(counts)
    assert (found["V"]["sensitivity"], found["V"]["positive_predictivity"]) == (0.8, 0.8)
    assert (found["S"]["sensitivity"], found["S"]["positive_predictivity"]) == (0.6, 0.6)
    assert found["V"]["false_positive_rate"] == pytest.approx(2 / 99, abs=1e-6)


def test_a_setting_of_kernels_asks_for_kernels(dataset):
    assert default_method(dataset) == default_method(dataset, ["rounds"]) == "beat-trees"
    assert default_method(dataset, ["features"]) == "kernels"


def test_other_signals_are_refused(tmp_path):
    signals = np.random.default_rng(0).normal(size=(20, 30))
    with pytest.raises(sortal.SortalError, match="only the beats"):
        sortal.train(signals, [0, 1] * 10, method="beat-trees", out=tmp_path)


def test_a_folds_scores_owe_nothing_to_its_own_beats(dataset):
    """Not even through the rhythms that are made up of them."""
    learner = BeatTrees(rounds=3).prepare(dataset, Workspace())
    subset = Subset.of(dataset, dataset.classes, np.arange(len(dataset)) // len(LONE), 0)
    inside = subset.folds(4) == 0
    before = learner.fit(subset).held_out_scores
    for row in np.flatnonzero(inside):
        learner._shapes[row] = np.roll(learner._shapes[row], 5)
    after = learner.fit(subset).held_out_scores
    np.testing.assert_array_equal(before[inside], after[inside])
    assert not np.allclose(before[~inside], after[~inside])


def test_measures_ignore_gain_polarity_and_where_a_beat_was_marked():
    lead, samples = ecg(LONE, 0, 250)
    jitter = np.random.default_rng(0).integers(-4, 5, len(samples))
    one = measure_beats(lead, samples, 250)
    assert one.shape == (len(LONE), CONTEXT_COLUMNS[2] - CONTEXT_COLUMNS[1])
    np.testing.assert_allclose(measure_beats(-40 * lead, samples, 250), one, atol=1e-3)
    assert (abs(measure_beats(lead, samples + jitter, 250) - one) < 0.02).mean() > 0.95


@pytest.mark.parametrize("beats", [[100, 300, 500], [0, 0, 0, 999]])
@pytest.mark.parametrize("lead", [np.zeros(1000), np.sin(np.arange(1000.0))])
def test_measures_are_finite_on_next_to_nothing(lead, beats):
    assert np.isfinite(measure_beats(lead, np.array(beats), 250)).all()


@pytest.mark.slow
def test_effort_best_starts_from_the_trees(table, tmp_path):
    best = sortal.train(table, effort="best", out=tmp_path)
    assert best.model.card.input.description == 2
    assert best.predict(table.parent / "r4").labels == list(LONE)
