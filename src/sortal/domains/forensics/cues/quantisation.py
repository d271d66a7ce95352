"""An earlier JPEG compression, and the parts of a picture that did not go through it.

Compression puts each coefficient on a multiple of a step. That survives a lossless save, or a
finer JPEG, everywhere but in the parts that were edited (Lin et al. 2009).
"""

from dataclasses import dataclass

import numpy as np

from sortal.domains.forensics.cues.cells import CELL, smooth, spectra

_STEPS = np.arange(3, 100)
_LEVELS = np.arange(1024) / 4
_MOST_SAMPLES = 20_000
_LEAST_FREQUENCIES = 2
_CLEAR_SHARE = 0.6
"""Of the misses that cells with no earlier compression would have."""


@dataclass(frozen=True)
class EarlierCompression:
    origin: tuple[int, int]
    steps: np.ndarray
    """For the 64 frequencies; 0 where none shows."""
    strangeness: np.ndarray
    """For each cell, how clearly it lacks this compression; 1 is a finding."""


def find_earlier_compression(
    grey: np.ndarray, usable: np.ndarray, origin: tuple[int, int], last_steps: np.ndarray | None
) -> EarlierCompression | None:
    """`last_steps` is the file's own table for brightness, if it is a JPEG."""
    found = spectra(grey, origin)
    # Half a block away there is the same scene, but no trace of the steps.
    control = spectra(grey, ((origin[0] + CELL // 2) % CELL, (origin[1] + CELL // 2) % CELL))
    slack = np.full(CELL**2, 1.1, dtype=np.float32)
    if last_steps is not None:
        slack += (last_steps / 2).astype(np.float32) - 0.4
        if origin == (0, 0):
            for values in (found, control):
                values /= last_steps
                np.rint(values, out=values)
                values *= last_steps
    rows = np.flatnonzero(usable)
    rows = rows[:: len(rows) // _MOST_SAMPLES + 1]
    samples = [values.reshape(-1, CELL**2)[rows] for values in (found, control)]
    steps = np.array(
        [0] + [_step(samples[0][:, f], samples[1][:, f], slack[f]) for f in range(1, CELL**2)]
    )
    known = np.flatnonzero(steps)
    if (
        sum(_has_multiples(samples, f, steps[f], slack[f]) for f in known.tolist())
        < _LEAST_FREQUENCIES
    ):
        return None
    misses, expected = (
        usable * sum(_misses(values[..., f], np.float32(steps[f]), slack[f]) * 1.0 for f in known)
        for values in (found, control)
    )
    # Cells count alike, so that one sharp edge cannot speak for its surroundings.
    weights = 1 / np.maximum(np.maximum(misses, expected), 2)
    telling = smooth(expected * weights, 1.5)
    share = smooth(misses * weights, 1.5) / (telling + 0.12)
    usual = float(np.quantile(share[telling >= min(0.3, np.quantile(telling, 0.5))], 0.4))
    excess = (share - usual) / (1 - min(usual, 0.5))
    return EarlierCompression(origin, steps, (excess / _CLEAR_SHARE).clip(0, 2))


def _misses(values: np.ndarray, step: np.ndarray | np.float32, slack: float) -> np.ndarray:
    return np.asarray(abs(values - step * np.rint(values / step)) > slack)


def _has_multiples(samples: list[np.ndarray], frequency: int, step: int, slack: float) -> bool:
    """Zeros alone prove nothing: the control has fewer, as it spans the last save's blocks."""
    found, control = (
        _misses(values[abs(values) > step / 2], np.float32(step), slack)
        for values in (one[:, frequency] for one in samples)
    )
    expected = len(found) * control.sum() / (len(control) + 1)
    return bool(expected - 1.5 * found.sum() > 2 * np.sqrt(expected + 1))


def _step(found: np.ndarray, control: np.ndarray, slack: float) -> int:
    """The step whose multiples the values keep to, far more than the control's do."""
    counts = [
        np.bincount(np.rint(4 * abs(one)).astype(int), minlength=len(_LEVELS))[: len(_LEVELS)]
        for one in (found, control)
    ]
    seen = np.flatnonzero(counts[0] + counts[1])
    table = _misses(_LEVELS[seen], _STEPS[:, None], slack)
    misses, expected = (table @ one[seen] for one in counts)
    best = int(np.argmax((expected - 2 * misses) / np.sqrt(expected + 1)))
    is_clear = expected[best] - 2 * misses[best] > 3 * np.sqrt(expected[best] + 1)
    return int(_STEPS[best]) if is_clear else 0
