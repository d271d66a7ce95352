"""What two pictures that can be laid over each other are to each other."""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from sortal.core.audit.detail import Overlay
from sortal.core.features.feature_set import ExampleInfo
from sortal.core.features.previews import PREVIEW_SIDE, preview_pixels

_LEAST_OVERLAP = 0.25
_LEAST_AGREEMENT = 0.5
_LEAST_CLOSE_AGREEMENT = 0.75
_LEAST_UNREPEATED = 0.3
_LEAST_GRAIN = 0.55
_LEAST_MOVED_GRAIN = 0.88
"""Higher, as any two chequers can be zoomed and shifted to fit."""
_SLIGHT_DIFFERENCE = 0.22
_MOST_DIFFERENCE = 0.45
_LEAST_FINE_FIDELITY = 0.977
_MOST_SHADING = 3.5
"""In grey levels. Two previews of one picture are up to about 3 apart."""
_MOST_BRIGHTENING = 1


class Bond(IntEnum):
    """The closest first."""

    COPY = 0
    """One picture, altered."""
    RETAKE = 1
    """Another shot that shows next to nothing new."""
    MOMENT = 2
    """Another shot of the same scene, in which something has moved or changed."""
    PATTERN = 3
    """Different things that share only what repeats, such as stripes or ruled lines."""


@dataclass(frozen=True)
class Link:
    first: int
    second: int
    bond: Bond
    agreement: float
    transform: np.ndarray
    """(3, 3): from a place in the second picture to the same place in the first."""
    differs: bool
    """Whether some part of one shows what the other does not."""
    by_backdrop: bool = False
    """Whether they share only what other pictures have too."""


_decoded = lru_cache(512)(preview_pixels)


def grey_square(info: ExampleInfo) -> np.ndarray:
    return _decoded(info.preview, PREVIEW_SIDE).astype(np.float32)


def size_of(info: ExampleInfo) -> tuple[int, int]:
    return info.facts["width"], info.facts["height"]


def judge(infos: list[ExampleInfo], first: int, second: int, transform: np.ndarray) -> Link | None:
    """The link between two roughly aligned pictures; None if their detail is unrelated."""
    pair = infos[first], infos[second]
    greys = np.stack([grey_square(info) for info in pair])
    overlay = Overlay(greys, np.array([min(size_of(info)) for info in pair]), transform)
    if overlay.overlap < _LEAST_OVERLAP or overlay.agreement < _LEAST_AGREEMENT:
        return None
    # Other words on a form differ only a little at this size, but share no grain.
    differs = overlay.difference > _MOST_DIFFERENCE or (
        overlay.difference > _SLIGHT_DIFFERENCE and overlay.grain < _LEAST_GRAIN
    )
    least_grain = _LEAST_GRAIN if overlay.in_place else _LEAST_MOVED_GRAIN
    if overlay.unrepeated < _LEAST_UNREPEATED and overlay.grain < least_grain:
        bond, differs = Bond.PATTERN, True
    elif overlay.agreement < _LEAST_CLOSE_AGREEMENT:
        bond = Bond.MOMENT
    elif differs:
        # A caption or a watermark changes one place, and leaves the rest as it was.
        bond = (
            Bond.RETAKE if overlay.agreement > 0.9 and overlay.grain > _LEAST_GRAIN else Bond.MOMENT
        )
    else:
        bond = Bond.COPY if _is_one_shot(overlay, *pair) else Bond.RETAKE
    return Link(first, second, bond, overlay.agreement, overlay.transform, differs)


def _is_one_shot(overlay: Overlay, first: ExampleInfo, second: ExampleInfo) -> bool:
    if len({first.facts.get("time"), second.facts.get("time")} - {None}) > 1:
        return False
    if overlay.in_place:  # No hand holds a camera to the pixel.
        return True
    is_only_shifted = abs(overlay.transform[:2, :2] - np.eye(2)).max() < 0.02
    if is_only_shifted and size_of(first) == size_of(second):  # Neither is cut from the other.
        return False
    # A camera that moved or zoomed has changed the light and the parallax a little.
    fine, shading = overlay.fidelity
    if fine >= _LEAST_FINE_FIDELITY:
        return True
    # A smooth picture has too little fine detail to go by, so its light must be the same.
    return shading <= _MOST_SHADING and overlay.brightening <= _MOST_BRIGHTENING
