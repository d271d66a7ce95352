"""The linear head: ridge regression whose penalty and block weights cross-validation picks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from sortal.core.methods.ridge import (
    CHUNK,
    Design,
    Primal,
    Solution,
    dual_solution,
    product,
    solve_dual,
)
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import Subset, sample_rows

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
"""For features scaled so that a row's squared length averages one."""
DEPTH_RATIOS = (1.0, 2.0, 4.0, 16.0)
"""How much more each block weighs than the one before it: textures like 1, objects more."""

_ROWS_FOR_SPREAD = 4
_SEARCH_ROWS = 1500
_MOST_DUAL_ROWS = 4000
_DUAL_FOLDS, _PRIMAL_FOLDS = 10, 4


@dataclass(frozen=True)
class LinearHead:
    """Scores are (features - mean) @ weights + bias."""

    mean: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    held_out: np.ndarray
    """Each training row's scores from a head that never saw its group."""
    choices: dict[str, float]

    def scores(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        design = Design(table, rows, self.mean, np.ones_like(self.mean))
        return np.concatenate([product(x, self.weights) + self.bias for _, x in design.chunks()])


def fit_head(
    table: np.ndarray,
    subset: Subset,
    *,
    blocks: Sequence[int] = (),
    penalty: float | None = None,
    ratio: float | None = None,
) -> LinearHead:
    """Fit on the task's rows of `table`, whose columns come in `blocks` of growing depth."""
    blocks = blocks or [table.shape[1]]
    design = _standardised(table, subset.rows, blocks)
    sample = subset.take(_search_sample(subset.targets, subset.seed))
    if len(sample.rows) < len(subset.rows):
        sample = replace(sample, targets=sample.targets[:, sample.targets.any(axis=0)])
    folds = inner_folds(sample, _DUAL_FOLDS)
    sampled = replace(design, rows=sample.rows)
    kernels = [sampled.kernel(slice(*span)) for span in pairwise(accumulate(blocks, initial=0))]

    @cache
    def trial(ratio: float, strength: float) -> tuple[float, np.ndarray, np.ndarray]:
        shares = _block_shares(blocks, ratio)
        kernel = sum(share * one for share, one in zip(shares, kernels, strict=True))
        coefficients, held_out = solve_dual(np.asarray(kernel), sample.targets, folds, strength)
        return _loss(held_out, sample), coefficients, held_out

    ratios = [ratio or 2.0] if ratio or len(blocks) == 1 else DEPTH_RATIOS
    strength = _descend(
        lambda one: trial(ratio or 2.0, one)[0], [penalty] if penalty else PENALTIES, 0.1
    )
    ratio = _descend(lambda one: trial(one, strength)[0], ratios, 2.0)
    shares = np.repeat(_block_shares(blocks, ratio), blocks)
    design = replace(design, scale=design.scale * np.sqrt(shares))

    growth = len(subset.rows) / len(sample.rows)
    if growth == 1:
        _, coefficients, held_out = trial(ratio, strength)
        solution = dual_solution(design, coefficients)
    else:
        kernels.clear()
        # Independent rows want the sample's penalty; rows that repeat each other, a greater one.
        tried = [penalty] if penalty else [strength * growth**power for power in (0, 0.5, 1.2)]
        strength, solution, held_out = _fit_all_rows(
            design, subset, tried[:: 1 if growth > 2 else 3]
        )

    choices = {"penalty": strength} | ({"depth_ratio": ratio} if len(blocks) > 1 else {})
    weights = solution.weights * design.scale[:, None]
    return LinearHead(design.mean, weights, solution.bias, held_out, choices)


def _fit_all_rows(
    design: Design, subset: Subset, penalties: list[float]
) -> tuple[float, Solution, np.ndarray]:
    size, width = len(subset.rows), design.table.shape[1]
    penalties = [max(one, 2e-6 * size) for one in penalties]  # Below, float32 cannot factorise.
    if size <= min(_MOST_DUAL_ROWS, width):
        kernel, folds = design.kernel(slice(0, width)), inner_folds(subset, _DUAL_FOLDS)
        duals = [solve_dual(kernel, subset.targets, folds, one) for one in penalties]
        best = int(np.argmin([_loss(scores, subset) for _, scores in duals]))
        return penalties[best], dual_solution(design, duals[best][0]), duals[best][1]
    primal = Primal(design, subset.targets)
    tables = primal.held_out(inner_folds(subset, _PRIMAL_FOLDS), penalties)
    best = int(np.argmin([_loss(scores, subset) for scores in tables]))
    return penalties[best], primal.solution(penalties[best]), tables[best]


def inner_folds(subset: Subset, count: int) -> np.ndarray:
    """Where holding a group out would remove most classes, rows are held out instead."""
    if subset.learnable().mean() < 0.5:
        subset = replace(subset, groups=np.arange(len(subset.rows)))
    return subset.folds(count)


def _loss(scores: np.ndarray, subset: Subset) -> float:
    return calibrate(scores, subset.targets, subset.target_type).loss


def _search_sample(targets: np.ndarray, seed: int) -> np.ndarray:
    """The rows that settings are tried on: with many classes, those of some classes alone."""
    if len(targets) <= _SEARCH_ROWS or targets.shape[1] < _SEARCH_ROWS // 20:
        return sample_rows(len(targets), _SEARCH_ROWS, seed)
    random = np.random.default_rng(seed)
    class_rank = random.permutation(targets.shape[1])[targets.argmax(axis=1)]
    most = max(_SEARCH_ROWS, len(targets) * (_SEARCH_ROWS // 20) // targets.shape[1])
    pool = np.argsort(class_rank, kind="stable")[:most]
    return np.sort(pool[sample_rows(len(pool), _SEARCH_ROWS, seed)])


def _standardised(table: np.ndarray, rows: np.ndarray, blocks: Sequence[int]) -> Design:
    origin = table[rows[0]].astype(np.float32)  # Keeps the squares small, and so precise.
    total, squares = np.zeros((2, table.shape[1]))
    for start in range(0, len(rows), CHUNK):
        piece = table[rows[start : start + CHUNK]] - origin
        total += piece.sum(axis=0)
        squares += np.einsum("ij,ij->j", piece, piece)
    shift = total / len(rows)
    variance = np.maximum(squares / len(rows) - shift**2, 0)
    # Over two or three rows, a feature's own spread is mostly chance, and its block's says more.
    usual = np.repeat([one.mean() for one in np.split(variance, np.cumsum(blocks)[:-1])], blocks)
    trust = min(len(rows) / _ROWS_FOR_SPREAD, 1)
    deviation = np.sqrt(trust * variance + (1 - trust) * usual)
    # A feature that hardly varies in training must not be blown up when it does in use.
    scale = 1 / np.maximum(deviation, 1e-3 * deviation.mean() + 1e-6)
    return Design(table, rows, (origin + shift).astype(np.float32), scale.astype(np.float32))


def _block_shares(blocks: Sequence[int], ratio: float) -> np.ndarray:
    """The variance of each block's features, such that all add up to one."""
    shares = ratio ** np.arange(len(blocks))
    return np.asarray(shares / (shares @ blocks), dtype=np.float32)


def _descend(loss: Callable[[float], float], values: Sequence[float], start: float) -> float:
    """Step along `values` while the loss falls; a full sweep would take three times as long."""
    place = values.index(start) if start in values else 0
    for step in (1, -1):
        while 0 <= place + step < len(values) and loss(values[place + step]) < loss(values[place]):
            place += step
    return values[place]
