import numpy as np
import pytest
from helpers import csv_rows, findings
from hypothesis import given
from hypothesis import strategies as st

import sortal
from sortal.core.audit.overlaps import find_overlaps
from sortal.core.data.dataset import Dataset, Example

FORMS = {
    "as cut": lambda x: x,
    "whole numbers": lambda x: np.rint(40 * x),
    "each standardised": lambda x: (
        (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
    ).round(5),
    "very smooth": lambda x: x,
}


def windows(seed, recordings, each, steps, hop, form="as cut"):
    """Shuffled (windows, channels, steps), and each one's recording."""
    random = np.random.default_rng(seed)
    whole = random.normal(size=(recordings, 2, steps + hop * each)).cumsum(-1)
    whole = whole.cumsum(-1) if form == "very smooth" else whole
    cut = np.stack([whole[..., hop * n :][..., :steps] for n in range(each)], 1).reshape(
        -1, 2, steps
    )
    order = random.permutation(len(cut))
    return FORMS[form](cut)[order].astype(np.float32), order // each


def overlaps_of(signals, labels):
    examples = [Example(str(row), b"", (str(label),)) for row, label in enumerate(labels)]
    return find_overlaps(Dataset(examples, "", ""), list(signals))


@given(
    st.integers(0, 99),
    st.integers(32, 200),
    st.sampled_from([0.1, 0.5, 0.6]),
    st.sampled_from(list(FORMS)),
)
def test_shuffled_windows_fall_into_their_recordings(seed, steps, hop, form):
    signals, sources = windows(seed, 6, 8, steps, round(hop * steps), form)
    groups = overlaps_of(signals, sources % 2).groups
    assert len(set(groups)) == len(set(zip(groups, sources, strict=True))) == 6


@pytest.mark.parametrize("form", FORMS)
def test_windows_that_share_nothing_stand_alone(form):
    signals, sources = windows(0, 20, 50, 40, 40, form)
    padded = [np.pad(one, ((0, 0), (0, 30 + row % 3))) for row, one in enumerate(signals)]
    assert not overlaps_of(signals, sources).findings + overlaps_of(padded, sources).findings


def test_random_labels_by_recording_score_chance(tmp_path):
    signals, sources = windows(1, 40, 8, 64, 6)
    run = sortal.train(signals, sources % 2, out=tmp_path, settings={"features": 500})
    assert 0.3 < run.metrics["accuracy"]["value"] < 0.6
    assert run.metrics["accuracy_under_random_split"]["value"] > 0.75
    assert len(findings(run, "overlap")) == 40


def test_a_recording_per_class_is_split_in_blocks_with_gaps(tmp_path):
    signals, sources = windows(2, 2, 100, 40, 20)
    run = sortal.train(signals, sources, out=tmp_path, settings={"features": 500})
    rows = csv_rows(tmp_path / "predictions.csv")
    folds = np.array([row["fold"] for row in rows])
    for first, second, _ in overlaps_of(signals, sources).links:
        assert (
            folds[first] == folds[second]
            or rows[first]["leaked"] == rows[second]["leaked"] == "true"
        )
    assert run.metrics["scored"] == 200 - 2 * 2 * 9


def test_a_test_window_that_overlaps_training_is_left_out(tmp_path):
    whole = np.random.default_rng(0).normal(size=(2, 1000)).astype(np.float32)
    cut = np.stack([whole[:, 20 * n :][:, :40] for n in range(45)])
    arrays = {"x_train": cut[:35].reshape(-1, 40), "x_test": cut[35:].reshape(-1, 40)}
    np.savez(tmp_path / "d.npz", **arrays, y_train=[0, 1] * 35, y_test=[0, 1] * 10)
    run = sortal.train(tmp_path / "d.npz", out=tmp_path / "run", settings={"features": 500})
    assert (run.metrics["scored"], run.metrics["leaked"]) == (18, 2)
