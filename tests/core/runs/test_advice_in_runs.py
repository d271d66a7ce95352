"""A run's advice, set against examples that the run never saw."""

import re

import numpy as np
import pytest
from helpers import csv_rows

import sortal

SETTINGS = {"features": 168}


def tones(sizes, noise, seed=0):
    """Noisy sines, whose pitch rises with the class."""
    random, labels = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    angles = np.arange(48) * (0.3 + 0.25 * labels[:, None]) + random.uniform(0, 7, (len(labels), 1))
    return np.sin(angles) + random.normal(0, noise, angles.shape), [f"tone{n}" for n in labels]


@pytest.fixture
def train(tmp_path):
    def call(signals, labels, **keywords):
        return sortal.train(signals, labels, out=tmp_path / "run", settings=SETTINGS, **keywords)

    return call


def accuracy_on(run, signals, labels):
    return np.mean([one.label for one in run.predict(signals)] == np.array(labels))


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_tiny_set_gets_an_interval_that_holds_its_model(train, size):
    run = train(*tones([size] * 4, 0.4, seed=size))
    stated = run.metrics["accuracy"]
    assert stated["value"] > 0.5
    assert stated["low"] <= accuracy_on(run, *tones([50] * 4, 0.4)) <= stated["high"]
    assert ("rough score" in run.summary) == (size < 5)
    assert run.metrics["advice"]["more_labels"] != "would_help_little"


def test_a_small_set_promises_no_cut(train):
    run = train(*tones([20] * 3, 0.6))
    assert run.metrics["advice"]["unchecked"] == "not_shown"
    assert sortal.load(run.folder).card.accept_from is None
    assert "accepted_unchecked" not in run.metrics
    assert "For 99% accuracy" not in run.report.read_text()


@pytest.mark.slow
def test_the_figures_are_those_of_the_stated_cut_and_other_data_can_refute_it(train, tmp_path):
    run = train(*tones([400, 400], 0.75))
    cut = float(re.search(r"from a confidence of ([\d.]+)%", run.report.read_text())[1]) / 100
    assert cut == pytest.approx(run.metrics["advice"]["accept_from"], abs=1e-9)
    rows = csv_rows(run.folder / "predictions.csv")
    right = [row["truth"] == row["label"] for row in rows if float(row["confidence"]) >= cut]
    figures = run.metrics["accepted_unchecked"]
    assert 0.3 < figures["share"] == len(right) / len(rows) < 1
    assert figures["accuracy"]["value"] == pytest.approx(np.mean(right), abs=1e-6)

    check = sortal.evaluate(run.folder, *tones([100, 100], 2, seed=1), out=tmp_path / "check")
    assert check.metrics["advice"]["unchecked"] == "refuted"
    assert "For 99% accuracy" not in check.report.read_text()


def test_a_cut_that_the_test_part_refutes_is_not_shipped(tmp_path):
    (x_train, y_train), (x_test, y_test) = tones([300, 300], 0.3), tones([40, 40], 0.3, seed=1)
    cuts = []
    for labels in (y_test, ["tone1"] * 5 + y_test[5:]):
        np.savez(tmp_path / "a.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=labels)
        run = sortal.train(tmp_path / "a.npz", out=tmp_path / "run", settings=SETTINGS)
        cuts.append(sortal.load(run.folder).card.accept_from)
    assert cuts[0] is not None
    assert cuts[1] is None


def test_a_rare_class_leads_the_summary(train):
    data = tones([150, 4], 0.7)
    run = train(*data)
    assert run.summary.startswith("Balanced accuracy")
    assert "--positive tone1" in run.summary
    assert run.metrics["advice"]["rare_class"] == "tone1"
    assert accuracy_on(run, *tones([0, 200], 0.7, seed=1)) > 0.6
    assert accuracy_on(run, *tones([200], 0.7, seed=1)) > 0.98
    summary = train(*data, positive="tone1").summary
    assert "too few of them to aim at 95%: it has 4, and that takes 19" in summary
    assert "--positive" not in summary


def test_even_classes_lead_with_accuracy(run):
    assert run.summary.startswith("Accuracy")
    assert run.metrics["advice"]["rare_class"] is None
