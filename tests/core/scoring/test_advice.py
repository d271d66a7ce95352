import numpy as np
import pytest

from sortal.core.scoring.advice import MoreLabels, confidence_to_accept, judge_more_labels
from sortal.core.scoring.metrics import measure, share_of
from sortal.core.scoring.refit import Refit


def metrics_of(sizes, found):
    """Two classes, with so many examples of each and so many of them found."""
    truth = np.eye(2, dtype=bool).repeat(sizes, axis=0)
    right = np.concatenate([np.arange(n) < hits for n, hits in zip(sizes, found, strict=True)])
    chosen = truth == right[:, None]
    return measure(truth, chosen, chosen.astype(float), np.arange(len(truth)))


def curve(scored, *accuracies):
    rows = np.arange(scored)
    return [(100 * 2**i, share_of(rows < one * scored, rows)) for i, one in enumerate(accuracies)]


def test_a_cut_needs_hundreds_of_independent_right_answers():
    def cut(size, group_size=1, right=True):
        groups = np.arange(size) // group_size
        return confidence_to_accept(np.full(size, 0.9996), np.full(size, right), groups)

    assert cut(500) == 0.999
    assert cut(100) is cut(500, group_size=50) is cut(500, right=False) is None


def test_a_cut_keeps_its_promise_on_new_answers():
    random, kept = np.random.default_rng(0), []
    for _ in range(100):
        confidence = 1 - random.beta(0.2, 4, 1000) / 2
        cut = confidence_to_accept(confidence, random.random(1000) < confidence, np.arange(1000))
        if cut is not None:
            kept.append(confidence[confidence >= cut].mean() >= 0.99)
    assert len(kept) > 80
    assert all(kept)


@pytest.mark.parametrize(
    ("points", "verdict"),
    [
        (curve(40, 0.6, 0.7, 0.65), MoreLabels.TOO_FEW_TO_TELL),
        (curve(20, 1, 1, 1), MoreLabels.TOO_FEW_TO_TELL),
        (curve(300, 0.6, 0.72, 0.8), MoreLabels.WOULD_HELP),
        (curve(2000, 0.8, 0.8, 0.8, 0.8), MoreLabels.WOULD_HELP_LITTLE),
        (curve(500, 0.9, 0.96, 0.99), MoreLabels.WOULD_HELP_LITTLE),
    ],
)
def test_more_labels_are_judged_with_the_intervals(points, verdict):
    assert judge_more_labels(points, metrics_of([50, 50], [40, 40])) is verdict


def test_high_accuracy_does_not_say_that_a_rare_class_has_labels_enough():
    uneven = metrics_of([990, 10], [990, 3])
    assert judge_more_labels(curve(1000, 0.99, 0.99, 0.993), uneven) is MoreLabels.TOO_FEW_TO_TELL


def test_a_refit_reaches_up_most_where_examples_are_few_and_skill_is_shown():
    def reach(size, accuracy):
        plain = metrics_of([size, size], [size * accuracy] * 2)
        before, after = (
            one.overall["accuracy"] for one in (plain, Refit(0.8, 0.8 * size).widen(plain, 0.5))
        )
        assert after.value == before.value
        assert after.low < before.low
        return after.high - before.high

    assert reach(10, 0.7) > 0.05 > reach(100, 0.7) > 0.01 > reach(5000, 0.7) > 0
    assert reach(500, 0.5) < 0.015
