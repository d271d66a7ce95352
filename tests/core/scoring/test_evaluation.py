import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as reference
from sklearn.linear_model import Ridge

from sortal.core.features import neighbours
from sortal.core.features.feature_set import unit_rows
from sortal.core.methods.head import fit_head
from sortal.core.methods.ridge import Design, Primal, solve_dual
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.curves import lower_quantile, threshold_curves
from sortal.core.scoring.metrics import measure, share_of
from sortal.core.scoring.splits import Subset, grouped_folds, join_groups
from sortal.core.scoring.targets import ONE_LABEL


def one_hot(labels, classes=None):
    return np.eye(classes or max(labels) + 1, dtype=bool)[labels]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=2), st.integers(2, 6))
def test_folds_keep_groups_whole_and_none_is_empty(rows, count):
    labels, groups = np.array(rows).T
    folds = grouped_folds(one_hot(labels), groups, count, seed=0)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert set(folds) == set(range(min(count, len(set(groups)))))


@given(st.lists(st.integers(0, 4), min_size=5, max_size=120), st.integers(0, 9))
def test_folds_spread_each_class_evenly(labels, seed):
    targets = one_hot(labels)
    folds = grouped_folds(targets, np.arange(len(labels)), 5, seed)
    assert np.ptp([targets[folds == fold].sum(axis=0) for fold in range(5)], axis=0).max() <= 1


def test_groups_join_through_shared_rows():
    assert join_groups(np.array([0, 0, 1, 2]), np.array([5, 6, 6, 7])).tolist() == [0, 0, 0, 1]


def test_figures_match_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.choice(4, 300, p=[0.5, 0.3, 0.15, 0.05])
    probabilities = softmax((random.normal(size=(300, 4)) + 1.5 * one_hot(truth)).round(), axis=1)
    answer = probabilities.argmax(axis=1)
    found = measure(one_hot(truth), one_hot(answer), probabilities, np.arange(300) // 2).overall
    expected = {
        "accuracy": reference.accuracy_score(truth, answer),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, answer),
        "macro_f1": reference.f1_score(truth, answer, average="macro"),
        "weighted_f1": reference.f1_score(truth, answer, average="weighted"),
        "precision": reference.precision_score(truth, answer, average="macro"),
        "roc_auc": reference.roc_auc_score(truth, probabilities, multi_class="ovr"),
    }
    for name, value in expected.items():
        assert found[name].value == pytest.approx(value)
        assert found[name].low < value < found[name].high
    curves = threshold_curves(truth == 1, probabilities[:, 1])
    area = reference.roc_auc_score(truth == 1, probabilities[:, 1])
    assert np.trapezoid(curves.recall, curves.false_positive_rate) == pytest.approx(area)


def test_a_small_perfect_score_keeps_a_wide_interval():
    truth = one_hot([0] * 95 + [1] * 5)
    found = measure(truth, truth, truth.astype(float), np.arange(100)).overall
    assert 0.95 < found["accuracy"].low < 0.97
    assert found["balanced_accuracy"].low < 0.85
    assert share_of(np.ones(100, bool), np.arange(100) // 25).low < 0.6


@pytest.mark.parametrize(("size", "group_size"), [(30, 1), (30, 5), (400, 20)])
def test_intervals_cover_the_truth(size, group_size):
    random, groups = np.random.default_rng(0), np.arange(size) // group_size
    draws = (random.random(size) < random.beta(2, 0.5, size)[groups] for _ in range(200))
    found = [share_of(hits, groups) for hits in draws]
    assert np.mean([one.low <= 0.8 <= one.high for one in found]) >= 0.92


def test_calibration_recovers_the_true_temperature():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(4000, 3))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert calibrate(logits / 5, one_hot(truth), ONE_LABEL).scale == pytest.approx(5, rel=0.06)


def test_cuts_need_enough_evidence():
    assert lower_quantile(np.arange(10.0), 0.02) is None
    assert lower_quantile(np.arange(99.0), 0.02) == 1


def test_both_ridge_solvers_match_refitting_without_each_fold():
    random = np.random.default_rng(0)
    table, targets = random.normal(size=(60, 9)), one_hot(random.integers(3, size=60))
    folds = np.arange(60) % 4
    padded, expected = np.c_[table, np.ones(60)], np.empty((60, 3))
    for fold in range(4):
        model = Ridge(0.5, fit_intercept=False).fit(padded[folds != fold], targets[folds != fold])
        expected[folds == fold] = model.predict(padded[folds == fold])
    design = Design(table, np.arange(60), np.zeros(9, np.float32), np.ones(9, np.float32))
    dual = solve_dual(design.kernel(slice(0, 9)), targets, folds, 0.5)[1]
    np.testing.assert_allclose(dual, expected, atol=2e-3)
    np.testing.assert_allclose(
        Primal(design, targets).held_out(folds, [0.5])[0], expected, atol=1e-4
    )


@pytest.mark.slow
@pytest.mark.parametrize("size", [200, 1700])
def test_held_out_scores_of_random_labels_are_chance(size):
    random = np.random.default_rng(0)
    table = random.normal(size=(size // 4, 600)).repeat(4, axis=0).astype(np.float16)
    targets = one_hot(random.integers(2, size=size // 4).repeat(4))
    head = fit_head(
        table, Subset(np.arange(size), targets, np.arange(size) // 4), blocks=[300, 300]
    )
    assert 0.3 < (head.held_out.argmax(axis=1) == targets.argmax(axis=1)).mean() < 0.65


def test_the_search_in_cells_finds_close_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_EXACT_ROWS", 100)
    random = np.random.default_rng(0)
    vectors = unit_rows(
        random.normal(size=(1000, 32)).repeat(2, 0) + random.normal(0, 0.1, (2000, 32))
    )
    found = neighbours.nearest_others(vectors, 2)[0][:, 0]
    assert (found == np.arange(2000) ^ 1).mean() > 0.99
