"""Noise and camera traces, and the part of a picture where they differ from the rest.

A camera leaves its own mix of fine frequencies in brightness and colour, and interpolates colours
on a 2 × 2 lattice (Ferrara et al. 2012). Cells are judged by their distance from the picture's
commonest traces, much as in Splicebuster (Cozzolino et al. 2015).
"""

import numpy as np

from sortal.domains.forensics.cues.cells import CELL, cells_of, smooth, spectra

_DOWN, _ACROSS = np.divmod(np.arange(CELL**2), CELL)
_LOWER, _HIGHER = np.minimum(_DOWN, _ACROSS), np.maximum(_DOWN, _ACROSS)
_BANDS = np.transpose(
    [
        (_HIGHER > 0) & (_HIGHER < 3),
        (_HIGHER >= 3) & (_HIGHER < 5),
        (_HIGHER >= 5) & (_LOWER < 2),
        (_HIGHER >= 5) & (_LOWER >= 2) & (_LOWER < 5),
        _LOWER >= 5,
    ]
)
_BAND_MEANS = (_BANDS / _BANDS.sum(axis=0)).astype(np.float32)
_LATTICES = np.float32(-1) ** np.transpose([0 * _DOWN, _DOWN, _ACROSS, _DOWN + _ACROSS])
_MOST_SAMPLES = 12_000
_CLEAR_EXCESS = 5.0
"""The logarithm of a distance over the usual one. Untouched scenes vary within themselves too."""

NOISE_LEVEL = 4
"""The feature that is the logarithm of the finest noise's variance."""


def trace_features(pixels: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """(rows, columns, 24): five bands of three colour channels, then each channel's lattice."""
    red, green, blue = (pixels[..., channel].astype(np.float32) for channel in range(3))
    bands = [
        np.log(np.square(spectra(plane)) @ _BAND_MEANS + np.float32(0.03))
        for plane in (grey, red - green, blue - green)
    ]
    return np.concatenate(bands + [_lattice(plane) for plane in (red, green, blue)], axis=-1)


def _lattice(plane: np.ndarray) -> np.ndarray:
    """How much better some places of the 2 × 2 lattice are foretold by their neighbours."""
    padded = np.pad(plane, 1, "reflect")
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    sums = cells_of(np.sqrt(abs(4 * plane - around))) @ _LATTICES.astype(np.float32)
    return np.asarray(sums[..., 1:] / (sums[..., :1] + 16))


def noise_strangeness(features: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each cell, how far its traces lie from the picture's usual ones; 1 is a finding."""
    rows = np.flatnonzero(usable)
    rows = rows[:: len(rows) // _MOST_SAMPLES + 1]
    if len(rows) < 20 * features.shape[-1]:
        return np.zeros(usable.shape, dtype=np.float32)
    traces = _usable_mean(features, usable, 1)
    kept = sample = traces.reshape(-1, traces.shape[-1])[rows]
    for _ in range(6):  # Closes in on the half of the cells that are most alike.
        covariance = np.cov(kept.T) + 1e-5 * np.eye(kept.shape[1])
        centre, whitening = kept.mean(axis=0), np.linalg.inv(np.linalg.cholesky(covariance)).T
        distances = np.linalg.norm((sample - centre) @ whitening, axis=-1)
        kept = sample[distances <= np.median(distances)]
    found = np.linalg.norm((traces - centre) @ whitening.astype(np.float32), axis=-1)
    excess = np.log((found + 1) / (np.median(distances) + 1), dtype=np.float32)
    reach = np.clip(np.sqrt(usable.size) / 20, 4, 10)
    nearby = _usable_mean(excess[..., None], usable, reach)[..., 0]
    return np.asarray(np.logaddexp(0, 6 * nearby) / 6 / _CLEAR_EXCESS, dtype=np.float32)


def _usable_mean(values: np.ndarray, usable: np.ndarray, cells: float) -> np.ndarray:
    """Where no cell nearby is usable, the picture's mean stands in."""
    usual = values[usable].mean(axis=0)
    cover = smooth(usable * np.float32(1), cells)[..., None] + np.float32(0.05)
    return np.asarray(usual + smooth((values - usual) * usable[..., None], cells) / cover)
