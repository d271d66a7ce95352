"""Finding what a suspect shows, perhaps edited or cropped, among many reference pictures."""

import numpy as np

from sortal.core.audit import alignment
from sortal.core.features.output_tables import allocate

_LEAST_AGREEMENT = 0.55
_TRIES, _BATCH = 60, 32


class ReferenceIndex:
    def __init__(self, greys: np.ndarray) -> None:
        self._greys = greys
        self._rings = allocate((len(greys), *alignment.ring_samples(greys[:1]).shape[1:]), np.half)
        for start in range(0, len(greys), _BATCH):
            rows = slice(start, start + _BATCH)
            self._rings[rows] = alignment.ring_samples(greys[rows])

    def copies_of(self, grey: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Rows, the closest first, each with the transform (3, 3) from `grey` to it."""
        placed = alignment.ring_samples(grey[None])[0]
        tries = []
        for start in range(0, len(self._greys), _BATCH):
            theirs = self._rings[start : start + _BATCH].astype(np.float32)
            inside_ours = zip(*alignment.coarse_matches(placed, theirs[:, 0]), strict=True)
            for row, (one, (fit, pose)) in enumerate(zip(theirs, inside_ours, strict=True), start):
                fits, poses = alignment.coarse_matches(one, placed[:1])
                tries += [(fit, row, pose, False), (fits[0], row, poses[0], True)]
        found: dict[int, np.ndarray] = {}
        for _, row, pose, is_crop in sorted(tries, reverse=True)[:_TRIES]:
            whole, part = (self._greys[row], grey) if is_crop else (grey, self._greys[row])
            fitted = None if row in found else alignment.align(whole, part, pose, _LEAST_AGREEMENT)
            if fitted and fitted.is_match(_LEAST_AGREEMENT):
                transform = np.vstack([fitted.transform, [0, 0, 1]])
                found[row] = transform if is_crop else np.linalg.inv(transform)
        return list(found.items())
