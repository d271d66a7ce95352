import numpy as np
import pytest
from helpers import csv_rows, waves
from sklearn.datasets import load_digits

import sortal
from sortal.core.errors import OutOfTime
from sortal.core.features import dinov2
from sortal.core.methods import best
from sortal.core.methods.base import Workspace
from sortal.core.methods.blend import Blend, blend
from sortal.core.scoring.splits import Subset


class Scores:
    def __init__(self, scores, held_out):
        self.held_out, self.held_out_scores = held_out, scores[held_out]


@pytest.mark.parametrize("step", [1, 2])
def test_a_blend_takes_what_helps_and_nothing_else(step):
    random, rows = np.random.default_rng(0), np.arange(600)
    targets = rows[:, None] % 3 == np.arange(3)
    subset = Subset(rows, targets, rows)
    own, other, noise = (random.normal(weight * targets) for weight in (1, 1, -0.5))
    base = Blend([(Scores(own, rows), 1.0)], {})
    assert blend(base, {"noise": Scores(noise, rows[::step])}, subset) is base
    rivals = {"noise": Scores(noise, rows[::step]), "other": Scores(9 * other, rows[::step])}
    better = blend(base, rivals, subset)
    assert list(better.choices) == ["other"]
    assert better.held_out_errors(subset) * step < 0.85 * base.held_out_errors(subset)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    found, path = load_digits(), tmp_path_factory.mktemp("digits") / "digits.npz"
    pixels, labels = (found.images[:130] * 15).astype(np.uint8), found.target[:130]
    np.savez(
        path, x_train=pixels[:100], y_train=labels[:100], x_test=pixels[100:], y_test=labels[100:]
    )
    return path, pixels[100:]


@pytest.mark.slow
def test_all_parts_end_in_one_file_that_gives_the_scored_answers(digits, tmp_path, monkeypatch):
    def take_all(base, rivals, *_):
        name, rival = [*rivals.items()][-1]
        return Blend([*base.parts, (rival, 0.3)], base.choices | {name: "forced"})

    monkeypatch.setattr(best, "blend", take_all)
    monkeypatch.setattr(Blend, "held_out_errors", lambda *_: 100)
    run = sortal.train(digits[0], effort="best", out=tmp_path)
    assert list(run.metrics["choices"]) == ["DINOv2-B at 70 px and turned", "DINOv2-S, fine-tuned"]
    assert run.metrics["accuracy"]["low"] > 0.4
    scored = [float(row["confidence"]) for row in csv_rows(tmp_path / "predictions.csv")]
    np.testing.assert_allclose(
        [one.confidence for one in run.predict(list(digits[1]))], scored, atol=5e-3
    )
    assert run.model.explain(digits[1][0])[0].heat.shape == (5, 5)
    assert run.model.path.stat().st_size < 250 * 2**20  # Both views share their weights.


def test_a_budget_gives_the_best_so_far(digits, tmp_path, monkeypatch):
    def only_the_small(size, weights, variant=dinov2.SMALL):
        if variant is dinov2.BASE:
            raise OutOfTime
        return dinov2.dinov2(size, weights)

    none = sortal.train(digits[0], effort="best", budget=0, out=tmp_path / "none")
    assert "no more than --effort fast" in none.summary
    monkeypatch.setattr(best, "dinov2", only_the_small)
    assert (
        "no more than DINOv2-S at 70"
        in sortal.train(digits[0], effort="best", out=tmp_path).summary
    )
    with pytest.raises(OutOfTime):
        Workspace(deadline=0).check_time()


def test_signals_and_refusals(cli, tmp_path):
    inputs, labels = waves(60, 50)
    run = sortal.train(inputs, labels, effort="best", out=tmp_path)
    assert [one.label for one in run.predict(inputs[:2])] == ["0", "1"]
    assert "--effort best" in cli("train", tmp_path, "--out", tmp_path, "--budget", 5)[2]
    assert "itself" in cli("train", tmp_path, "--out", tmp_path, "--effort=best", "--method=del")[2]
