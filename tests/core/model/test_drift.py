from types import SimpleNamespace

import numpy as np
import pytest

from sortal.core.model.drift import Drift
from sortal.core.model.predictions import Prediction

CARD = SimpleNamespace(
    false_alarm_rate=0.02, training={"class_shares": {"a": 1.0}, "mean_confidence": 0.9}
)


def watched(*stretches, window=None):
    """Each stretch is a number of answers and the share of them that are unfamiliar."""
    random, drift = np.random.default_rng(0), Drift(CARD, window)
    for size, share in stretches:
        for familiar in random.random(size) >= share:
            drift.add(Prediction("", "a", 0.9, bool(familiar), labels=("a",)))
    return drift


@pytest.mark.parametrize("window", [None, 1000])
def test_a_recent_run_of_strangers_is_named(window):
    drift = watched((2500, 0.02), (100, 0), (25, 1), window=window)
    assert "25 of the latest 25 inputs are unlike" in drift.summary()
    report = drift.report()
    assert report["retrain"]
    assert report["unfamiliar_run"]["last"] == report["answers"]
    assert watched((900, 0.02), (50, 0.6), window=window).report()["retrain"]


def test_a_run_that_has_ended_is_named_until_it_leaves_the_window():
    report = watched((200, 0), (20, 1), (400, 0), window=1000).report()
    assert report["unfamiliar_run"] == {"first": 201, "last": 220, "unfamiliar": 20}
    assert (report["retrain"], report["advice"][:20]) == (False, "20 of 20 consecutive")
    assert watched((20, 1), (1000, 0), window=1000).report()["advice"].startswith("No need")


def test_scattered_strangers_are_not_called_a_resemblance():
    assert "where 2% is usual" in watched((1000, 0.09)).report()["advice"]


@pytest.mark.parametrize("size", [30, 300, 20_000])
def test_usual_inputs_raise_no_alarm(size):
    assert watched((size, 0.03)).report()["advice"].startswith("No need")
