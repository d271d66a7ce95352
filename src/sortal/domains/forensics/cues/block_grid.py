"""Where JPEG's blocks lay, found by counting zero coefficients (Nikoukhah et al. 2021).

A block that was compressed has many coefficients at zero, and one that straddles two has few. A
pasted part that brings its own grid along is 63 times in 64 out of step with the picture's.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sortal.domains.forensics.cues.cells import CELL, DCT, peak_of, smooth

_STRIP_CELLS = 4096
"""Keeps the coefficients in the processor's cache."""
_CLEAR_GRID, _CLEAR_STRANGER = 8.0, 9.0
"""In robust standard deviations over all 64 origins."""


@dataclass(frozen=True)
class Grids:
    origins: list[tuple[int, int]]
    """The grids that run through the whole picture. A crop that is saved again has two."""
    strangeness: np.ndarray
    """For each cell, how clearly it has another grid; 1 is a finding."""


def find_grids(grey: np.ndarray, *, is_jpeg: bool) -> Grids:
    peaks = _zero_counts(grey).astype(np.float32)
    for axis in (0, 1):  # Leaves what stands out at one origin, not along a line or an edge.
        peaks = ndimage.correlate1d(peaks, [-0.5, 1, -0.5], axis, mode="reflect")
    rows, columns = grey.shape[0] // CELL, grey.shape[1] // CELL
    peaks = peaks.reshape(rows, CELL, columns, CELL).swapaxes(1, 2).reshape(rows, columns, -1)

    origins = [(0, 0)] if is_jpeg else []
    free = _away_from(origins)
    # Signs, so that a small part with a strong grid cannot pass for the whole picture.
    tiles = [
        np.sign(tile).mean(axis=(0, 1))
        for band in np.array_split(peaks, min(3, rows))
        for tile in np.array_split(band, min(3, columns), axis=1)
    ]
    overall = np.median(tiles, axis=0)
    while len(origins) < 2:
        standing = _standing(overall, free, least_spread=0.5 / np.sqrt(rows * columns))
        if standing.max() < _CLEAR_GRID / 2:
            break
        origins.append(peak_of(standing.reshape(CELL, CELL)))
        free = _away_from(origins)
    nearby = smooth(peaks.clip(-6, 6), 2.5)
    clearest = _standing(nearby, free, least_spread=0.25).max(axis=-1)
    return Grids(origins, ((clearest - 3) / (_CLEAR_STRANGER - 3)).clip(min=0))


def _zero_counts(grey: np.ndarray) -> np.ndarray:
    """For the block that starts at each pixel."""
    rows, columns = grey.shape[0] // CELL, grey.shape[1] // CELL
    padded = np.pad(grey, ((0, CELL), (0, CELL)), "reflect")
    counts = np.empty((rows, CELL, columns, CELL), dtype=np.uint8)
    step = max(1, _STRIP_CELLS // columns)
    for first in range(0, rows, step):
        height = min(step, rows - first)
        for down in range(CELL):
            strip = padded[first * CELL + down :][: height * CELL].reshape(height, CELL, -1)
            # (column, frequency and row): the second transform is then one product a column.
            half = np.ascontiguousarray((DCT @ strip).transpose(2, 1, 0)).reshape(-1, CELL * height)
            for across in range(CELL):
                whole = DCT @ half[across : across + columns * CELL].reshape(columns, CELL, -1)
                zeros = (np.abs(whole, out=whole) < 0.5).view(np.uint8)
                summed = zeros.reshape(columns, CELL, -1).sum(axis=1, dtype=np.uint8)
                summed = summed.reshape(columns, CELL, height).sum(axis=1, dtype=np.uint8)
                counts[first : first + height, down, :, across] = summed.T
    return counts.reshape(rows * CELL, columns * CELL)


def _away_from(origins: list[tuple[int, int]]) -> np.ndarray:
    """A grid's peak spills onto the origins around it."""
    taken = np.zeros((CELL, CELL), dtype=bool)
    for origin in origins:
        taken[origin] = True
    return ~np.asarray(ndimage.maximum_filter(taken, 3, mode="wrap")).ravel()


def _standing(peaks: np.ndarray, free: np.ndarray, least_spread: float) -> np.ndarray:
    spread = 1.48 * np.median(abs(peaks[..., free]), axis=-1, keepdims=True)
    return np.asarray(peaks * free / np.maximum(spread, least_spread))
