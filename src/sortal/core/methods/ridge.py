"""Ridge regression that also gives, cheaply, each row's scores as if its fold were unseen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

CHUNK = 1024


@dataclass(frozen=True)
class Design:
    """Chosen rows of a feature table, centred and scaled a piece at a time to spare memory."""

    table: np.ndarray
    rows: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    def piece(self, places: np.ndarray | slice, columns: slice = slice(None)) -> np.ndarray:
        values = self.table[self.rows[places], columns].astype(np.float32, copy=False)
        values -= self.mean[columns]
        values *= self.scale[columns]
        return values

    def chunks(self, places: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        places = np.arange(len(self.rows)) if places is None else places
        for start in range(0, len(places), CHUNK):
            yield places[start : start + CHUNK], self.piece(places[start : start + CHUNK])

    def kernel(self, columns: slice) -> np.ndarray:
        """The lower triangle of the rows' inner products over some columns."""
        kernel = np.zeros((len(self.rows),) * 2, dtype=np.float32, order="F")
        for start in range(columns.start, columns.stop, 2 * CHUNK):
            piece = self.piece(slice(None), slice(start, min(start + 2 * CHUNK, columns.stop)))
            blas.ssyrk(1, piece.T, beta=1, c=kernel, trans=1, lower=1, overwrite_c=1)
        return kernel


class Solution(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray
    """Both apply to the design's centred and scaled features."""


def solve_dual(
    kernel: np.ndarray, targets: np.ndarray, folds: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's coefficients and held-out scores, from one factorisation (An et al. 2007)."""
    system = kernel + np.float32(1)  # The constant is the intercept's kernel.
    system[np.diag_indices_from(system)] += penalty
    factor = lapack.spotrf(system, lower=1, clean=1, overwrite_a=1)[0]
    inverse_root = lapack.strtri(factor, lower=1, overwrite_c=1)[0]
    wanted = targets.astype(np.float32)
    coefficients = product(inverse_root.T, product(inverse_root, wanted))
    for fold in np.unique(folds):
        inside = folds == fold
        block = blas.ssyrk(1, inverse_root[:, inside], trans=1)
        wanted[inside] -= cho_solve(cho_factor(block.astype(float)), coefficients[inside])
    return coefficients, wanted


def dual_solution(design: Design, coefficients: np.ndarray) -> Solution:
    weights = sum(product(piece.T, coefficients[places]) for places, piece in design.chunks())
    return Solution(np.asarray(weights), coefficients.sum(axis=0))


class Primal:
    """For more rows than features: works from sums over the rows, in memory that ignores them."""

    def __init__(self, design: Design, targets: np.ndarray) -> None:
        self._design, self._targets = design, targets
        size = design.table.shape[1] + 1  # The last column is the intercept's.
        self._gram = np.zeros((size, size), dtype=np.float32, order="F")
        self._moments = np.zeros((size, targets.shape[1]), dtype=np.float32)
        self._add(self._gram, self._moments, None, 1)

    def solution(self, penalty: float) -> Solution:
        return _solve_primal(self._gram, self._moments, penalty)

    def held_out(self, folds: np.ndarray, penalties: Sequence[float]) -> list[np.ndarray]:
        scores = [np.empty(self._targets.shape, dtype=np.float32) for _ in penalties]
        gram = np.empty_like(self._gram)
        for fold in np.unique(folds):
            inside = np.flatnonzero(folds == fold)
            gram[:], moments = self._gram, self._moments.copy()
            self._add(gram, moments, inside, -1)
            solutions = [_solve_primal(gram, moments, penalty) for penalty in penalties]
            for places, piece in self._design.chunks(inside):
                for table, (weights, bias) in zip(scores, solutions, strict=True):
                    table[places] = product(piece, weights) + bias
        return scores

    def _add(
        self, gram: np.ndarray, moments: np.ndarray, places: np.ndarray | None, sign: int
    ) -> None:
        for chunk, piece in self._design.chunks(places):
            piece = np.pad(piece, ((0, 0), (0, 1)), constant_values=1)
            blas.ssyrk(sign, piece.T, beta=1, c=gram, overwrite_c=1)
            moments += sign * product(piece.T, self._targets[chunk].astype(np.float32))


def _solve_primal(gram: np.ndarray, moments: np.ndarray, penalty: float) -> Solution:
    """`gram` is read from its upper triangle; the lower one serves as room for the factor."""
    diagonal = gram.diagonal().copy()
    for start in range(0, len(gram), 256):
        span = slice(start, start + 256)
        gram[span.stop :, span] = gram[span, span.stop :].T
        gram[span, span] = np.triu(gram[span, span]) + np.triu(gram[span, span], 1).T
    np.fill_diagonal(gram, diagonal + penalty)
    factor = cho_factor(gram, lower=True, overwrite_a=True, check_finite=False)
    solved = cho_solve(factor, moments, check_finite=False)
    np.fill_diagonal(gram, diagonal)
    return Solution(solved[:-1], solved[-1])


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` in SciPy's BLAS. NumPy has its own, whose threads would fight with it."""
    if left.flags.f_contiguous:
        return np.asarray(blas.sgemm(1, left, right))
    return np.asarray(blas.sgemm(1, left.T, right, trans_a=1))
