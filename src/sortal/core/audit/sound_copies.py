"""Sounds that are one recording: saved again, at another gain or rate, or cut a little otherwise.

Two barks of one dog share their outline. Only copies share the fine grain of a spectrogram.
"""

import numpy as np

from sortal.core.audit.links import Bond
from sortal.core.audit.matching import LINK
from sortal.core.features.feature_set import FeatureSet
from sortal.core.features.neighbours import nearest_others

_NEIGHBOURS = 6
_LEAST_AGREEMENT = 0.55
"""Separate takes of one word by one voice reach about 0.4, and an MP3 copy 0.6 or more."""
_LEAST_CELLS = 150
"""A click, or a pure tone, has too little grain to be known by."""
_FLOOR = 64
"""60 dB below the loudest point. Compression changes what is fainter."""


def sound_links(feature_set: FeatureSet, rows: np.ndarray) -> np.ndarray:
    """The copies among `rows`."""
    if len(rows) < 2:
        return np.empty(0, LINK)
    near = rows[nearest_others(feature_set.embeddings[rows], _NEIGHBOURS)[0]]
    pairs = np.unique(np.sort(np.c_[rows.repeat(near.shape[1]), near.ravel()]), axis=0)
    previews = [info.preview for info in feature_set.infos]
    return np.array(
        [
            (first, second, Bond.COPY, False)
            for first, second in pairs.tolist()
            if agreement(previews[first], previews[second]) >= _LEAST_AGREEMENT
        ],
        LINK,
    )


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two previews' grain, at the shift in time that suits them best."""
    one, other = _grain(first), _grain(second)
    if min(np.count_nonzero(one), np.count_nonzero(other)) < _LEAST_CELLS:
        return 0.0
    shifts = np.subtract.outer(np.arange(one.shape[1]), np.arange(other.shape[1])).ravel()
    shifts -= shifts.min()
    products = np.bincount(shifts, (one.T @ other).ravel())
    own, its = (one**2).sum(axis=0), (other**2).sum(axis=0)
    shared = np.convolve(own, np.ones_like(its)), np.convolve(np.ones_like(own), its[::-1])
    # Half of one of them, at least, must lie in the overlap.
    is_enough = (shared[0] >= own.sum() / 2) | (shared[1] >= its.sum() / 2)
    return float((is_enough * products / np.sqrt(shared[0] * shared[1] + 1)).max())


def _grain(preview: np.ndarray) -> np.ndarray:
    """Signs alone, or a few sharp onsets would outweigh the rest."""
    levels = np.maximum(preview, _FLOOR).astype(np.float32)
    curved = np.diff(levels[:, 2:] - levels[:, :-2], 2, axis=0)
    return np.asarray(np.clip(curved / 4, -1, 1))
