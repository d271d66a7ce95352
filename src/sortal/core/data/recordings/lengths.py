"""The lengths of window that suit some recordings, going by how long their labels last."""

from collections import defaultdict

import numpy as np

from sortal.core.data.recordings.holding import Held
from sortal.core.data.recordings.windowing import LABEL_SHARE

_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
_LONG_SECONDS = (600, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800, 2_419_200, 31_536_000)
_STEPS = tuple(2**power for power in range(3, 14))
_LEAST_STEPS, _MOST_STEPS = 8, 2**16
_USUAL_SECONDS, _USUAL_STEPS = 2, 128
_LEAST_WINDOWS, _LEAST_KEPT, _SMALL_CLASS = 100, 0.6, 0.005


def window_lengths(held: Held) -> tuple[float, list[float]]:
    """The usual length, and from short to long those worth trying. A test part has no say."""
    rate = held.rate or 1
    ladder = (*_SECONDS, *_LONG_SECONDS) if held.rate else _STEPS
    lengths: list[float] = [one for one in ladder if _LEAST_STEPS <= one * rate <= _MOST_STEPS]
    lengths = lengths or [_USUAL_STEPS / rate]
    runs = _runs(held)
    total = sum(own.sum() for own in runs)
    # A class of a few stray rows must not hold the window down for all the others.
    sizes = sorted((own.sum() for own in runs), reverse=True)
    runs = [own for own in runs if own.sum() >= min(_SMALL_CLASS * total, sizes[:2][-1])]

    def fits(length: float) -> bool:
        lost = (2 * LABEL_SHARE - 1) * length  # On average, to the windows at a run's two ends.
        keeps = all((own - lost).clip(0).sum() >= _LEAST_KEPT * own.sum() for own in runs)
        return keeps and total / length >= _LEAST_WINDOWS

    lengths = list(filter(fits, lengths)) or lengths[:1]
    wanted = max(_USUAL_SECONDS, _USUAL_STEPS / 2 / rate) if held.rate else _USUAL_STEPS
    at = int(np.argmin(abs(np.log(np.array(lengths) / wanted))))
    return lengths[at], lengths[max(0, at - 2) : at + 4]


def _runs(held: Held) -> list[np.ndarray]:
    """For each class, how long each of its unbroken runs lasts."""
    runs: dict[tuple[str, ...], list[float]] = defaultdict(list)
    parts = {one.part for one in held.dataset.examples}
    scored = next((part for part in ("test", "val") if part in parts and len(parts) > 1), None)
    for example, recording in held.recordings:
        last = None
        for stretch in recording.held if example.part != scored else ():
            own = runs[example.labels or stretch.labels]
            if last is None or (last.labels, last.stop) != (stretch.labels, stretch.start):
                own.append(0)
            own[-1] += stretch.stop - stretch.start
            last = stretch
    unlabelled = runs.pop((), [])
    return [np.array(own) for own in runs.values() or [unlabelled]]
