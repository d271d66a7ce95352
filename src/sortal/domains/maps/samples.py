"""What is kept of a window to learn from: its tokens, and a sample of its labelled pixels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sortal.domains.maps.backbone import Encoded
from sortal.domains.maps.head_graph import BLURS, CELLS
from sortal.domains.maps.rasters import NO_CLASS

PIXELS_A_WINDOW = 512
_CANDIDATES = 16 * PIXELS_A_WINDOW
_SPARSE_SHARE, _MISPLACED_SHARE = 0.15, 0.3


@dataclass(frozen=True)
class Sample:
    encoded: Encoded
    colours: np.ndarray
    """(pixels, features): each pixel's colour, and that of its surroundings."""
    places: sparse.csr_array
    """(pixels, cells): the weights that interpolate the cells' values at each pixel."""
    labels: np.ndarray
    weights: np.ndarray
    """How many labelled pixels each stands for."""
    is_sparse: bool = False
    """Whether little of the window is labelled, as by strokes."""

    def for_learning(self, random: np.random.Generator) -> "Sample":
        """Strokes keep off borders, so the coarse patches alone would explain them, and give blobs.

        Here some of their pixels take another's place, so that colour has to draw the borders.
        """
        if not self.is_sparse:
            return self
        rows = np.arange(len(self.labels))
        is_misplaced = random.random(len(rows)) < _MISPLACED_SHARE
        rows = np.where(is_misplaced, random.permutation(rows), rows)
        return replace(self, places=self.places[rows])


def sample_window(
    encoded: Encoded,
    pixels: np.ndarray,
    labels: np.ndarray,
    patch: int,
    random: np.random.Generator,
) -> Sample | None:
    """`labels` are bytes (height, width). None if all of them are NO_CLASS."""
    known = np.flatnonzero(labels != NO_CLASS)
    if not len(known):
        return None
    chosen, weights = _drawn(labels, known, patch, random)
    rows, columns = np.divmod(chosen, labels.shape[1])
    colours = np.hstack([_blurred(pixels, rows, columns, BLURS[:n]) for n in range(len(BLURS) + 1)])
    places = _places(rows, columns, labels.shape, encoded.tokens.shape)
    is_sparse = len(known) < _SPARSE_SHARE * labels.size
    return Sample(encoded, colours, places, labels.ravel()[chosen], weights, is_sparse)


def _blurred(
    pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray, spacings: tuple[int, ...]
) -> np.ndarray:
    """What `add_colours` gives, at these pixels alone."""
    height, width = pixels.shape[:2]
    ys, xs = rows[None], columns[None]
    for spacing in reversed(spacings):
        ys = np.r_[ys - spacing, ys, ys + spacing].clip(0, height - 1)
        xs = np.r_[xs - spacing, xs, xs + spacing].clip(0, width - 1)
    near = pixels.reshape(-1, 3).take(ys[:, None] * width + xs, axis=0)
    return np.asarray(near.reshape(-1, len(rows), 3).mean(axis=0, dtype=np.float32))


def _drawn(
    labels: np.ndarray, known: np.ndarray, patch: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rare classes and borders are drawn more often, since the errors lie there."""
    if len(known) <= PIXELS_A_WINDOW:
        return known, np.ones(len(known), np.float32)
    pool = known[random.integers(len(known), size=_CANDIDATES)]
    (rows, columns), own = np.divmod(pool, labels.shape[1]), labels.ravel()[pool]
    on_border = np.zeros(len(pool), bool)
    reach = max(1, patch // 5)
    for down, right in ((reach, 0), (-reach, 0), (0, reach), (0, -reach)):
        near = labels[
            (rows + down).clip(0, len(labels) - 1), (columns + right).clip(0, labels.shape[1] - 1)
        ]
        on_border |= (near != own) & (near != NO_CLASS)
    kinds = 2 * own.astype(int) + on_border
    chances = np.bincount(kinds)[kinds] ** -0.75
    chances /= chances.sum()
    drawn = random.choice(len(pool), PIXELS_A_WINDOW, p=chances)
    weights = len(known) / len(pool) / PIXELS_A_WINDOW / chances[drawn]
    return pool[drawn], weights.astype(np.float32)


def _places(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...], grid: tuple[int, ...]
) -> sparse.csr_array:
    """Cells are numbered patch by patch, and row by row within a patch."""

    def between(places: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        cells = CELLS * grid[axis]
        at = ((places + 0.5) * cells / shape[axis] - 0.5).clip(0, cells - 1)
        low = at.astype(int)
        return np.c_[low, np.minimum(low + 1, cells - 1)], np.c_[1 - at + low, at - low]

    (ys, down), (xs, across) = between(rows, 0), between(columns, 1)
    ys, xs = ys[:, :, None], xs[:, None, :]
    cells = (ys // CELLS * grid[1] + xs // CELLS) * CELLS**2 + ys % CELLS * CELLS + xs % CELLS
    shares = (down[:, :, None] * across[:, None, :]).astype(np.float32)
    return sparse.csr_array(
        (shares.ravel(), cells.ravel(), np.arange(0, cells.size + 1, 4)),
        (len(rows), grid[0] * grid[1] * CELLS**2),
    )
