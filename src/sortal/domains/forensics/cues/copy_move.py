"""Parts of a picture that are copies of other parts.

Keypoints propose turned, scaled and mirrored copies (Amerini et al. 2011), and the picture's
correlation with itself proposes plain shifts, even of sky. A proposal stands only where the two
places agree down to their grain, which two real windows or leaves do not.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from sortal.core.errors import needing_extra
from sortal.domains.forensics.cues.cells import CELL, cell_means, peak_of, smooth

with needing_extra("forensics", "Looking for traces of editing"):
    import cv2

_KEYPOINT_PIXELS = 1_500_000
_SHIFT_PIXELS = 16_000_000
_LONGEST_SIDE = 30_000
"""OpenCV warps nothing longer."""
_MOST_KEYPOINTS = 6000
_LEAST_MATCHES = 4
_LEAST_DISTANCE = 24
_LEAST_CELLS = 20
_SEED_AGREEMENT, _EDGE_AGREEMENT = 0.72, 0.42


@dataclass(frozen=True)
class Copy:
    transform: np.ndarray
    """(2, 3): takes x and y in one part to the other."""
    here: np.ndarray
    there: np.ndarray
    """Each part's cells. Nothing says which of the two is the original."""

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.transform[:, :2]) < 0)

    @property
    def scale(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.transform[:, :2]))))

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.arctan2(-self.transform[0, 1], self.transform[1, 1])))


def find_copies(grey: np.ndarray) -> list[Copy]:
    shape = grey.shape[0] // CELL, grey.shape[1] // CELL
    copies: list[Copy] = []
    for propose, most in ((_shifts, _SHIFT_PIXELS), (_matched_transforms, _KEYPOINT_PIXELS)):
        factor = int(np.ceil(max(np.sqrt(grey.size / most), max(grey.shape) / _LONGEST_SIDE)))
        if min(grey.shape) < factor * _LEAST_DISTANCE:
            continue
        small = cv2.resize(grey, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        grain = _grain(small)
        for transform in propose(small, grain):
            here = _agreeing_cells(grain, transform)
            if here.sum() < _LEAST_CELLS:
                continue
            in_cells = transform / [1, 1, CELL]
            there = cv2.warpAffine(here, in_cells, here.shape[::-1], flags=cv2.INTER_NEAREST)
            parts = [cv2.resize(one, shape[::-1]) > 0 for one in (here, there)]
            # A pattern or a straight edge that slides along itself is no copy.
            is_known = any(
                (parts[0] & (c.here | c.there)).sum() > parts[0].sum() / 2 for c in copies
            )
            if not is_known and (here & there).sum() < 0.4 * here.sum() and parts[1].any():
                copies.append(Copy(transform * [1, 1, factor], *parts))
    return copies


def _grain(grey: np.ndarray) -> np.ndarray:
    """Fine detail at one strength everywhere, so that a sharp edge counts no more than noise."""
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 1.6)
    return np.asarray(detail / (cv2.blur(abs(detail), (5, 5)) + np.float32(0.06)))


def _shifts(grey: np.ndarray, grain: np.ndarray) -> Iterator[np.ndarray]:
    height, width = size = [fft.next_fast_len(side, real=True) for side in grain.shape]
    power = abs(fft.rfft2(grain, size))
    # Flattening the spectrum sharpens the peaks, and removes the block grid's own.
    power = np.minimum(power / (cv2.blur(power, (9, 9)) + 1e-6), 3) ** 2
    likeness = fft.irfft2(power, size)[: height // 2 + 1]
    near = _LEAST_DISTANCE
    likeness[:near, :near] = likeness[:near, -near:] = 0
    spread = likeness.std()
    for _ in range(4):
        down, across = peak_of(likeness)
        if likeness[down, across] <= 5.5 * spread:
            return
        likeness[max(down - 2, 0) : down + 3, max(across - 2, 0) : across + 3] = 0
        for y in (down, down - height):  # The correlation wraps around.
            for x in (across, across - width):
                yield np.array([[1.0, 0, x], [0, 1, y]])


def _matched_transforms(grey: np.ndarray, grain: np.ndarray) -> Iterator[np.ndarray]:
    sift = cv2.SIFT.create(_MOST_KEYPOINTS, contrastThreshold=0.002)
    keypoints, descriptors = sift.detectAndCompute(np.rint(grey).astype(np.uint8), None)
    if len(keypoints) < 2 * _LEAST_MATCHES:
        return
    points = np.array([one.pt for one in keypoints], dtype=np.float32)
    unit = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
    # Mirroring a keypoint reverses its rows of cells, and the order of its directions.
    mirror = unit.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(len(unit), -1)
    for others, flip in ((unit, np.ones(2, np.float32)), (mirror, np.array([-1, 1], np.float32))):
        ours, theirs = (points[rows] for rows in _distinct_matches(unit, others, points))
        for _ in range(4):
            if len(ours) < _LEAST_MATCHES:
                break
            transform, fitting = cv2.estimateAffinePartial2D(
                ours * flip, theirs, ransacReprojThreshold=2, maxIters=4000
            )
            if (
                transform is None
                or len(np.unique(ours[fitting[:, 0] > 0], axis=0)) < _LEAST_MATCHES
            ):
                break
            transform = transform * [*flip, 1]
            if 0.4 < np.hypot(*transform[0, :2]) < 2.5:
                yield transform
            # Each match is there in both directions.
            left = (fitting[:, 0] == 0) & (
                np.hypot(*(theirs @ transform[:, :2].T + transform[:, 2] - ours).T) > 4
            )
            ours, theirs = ours[left], theirs[left]


def _distinct_matches(
    unit: np.ndarray, others: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of distant keypoints that are much more alike than either is to the rest."""
    pairs = []
    for start in range(0, len(unit), 512):
        likeness = unit[start : start + 512] @ others.T
        own = np.arange(len(likeness))
        likeness[own, own + start] = 0
        best, gaps = [], []
        for _ in range(3):  # The third, so that a part may have been copied twice.
            best.append(likeness.argmax(axis=1))
            gaps.append(1 - likeness[own, best[-1]])
            likeness[own, best[-1]] = 0
        apart = np.hypot(*(points[own + start] - points[best[0]]).T) > _LEAST_DISTANCE
        kept = apart & (gaps[0] < 0.45 * gaps[2])
        pairs.append(np.stack([own[kept] + start, best[0][kept]]))
    ours, theirs = np.hstack(pairs)
    return ours, theirs


def _agreeing_cells(grain: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Ones where the grain is like that at the transformed place."""
    backwards = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(grain, transform, grain.shape[::-1], flags=backwards)
    shared, ours, theirs = (
        smooth(cell_means(a * b), 1) for a, b in ((grain, moved), (grain, grain), (moved, moved))
    )
    agreement = shared / (np.sqrt(ours * theirs) + 0.03)
    y, x = (np.indices(agreement.shape) + 0.5) * CELL
    travel = np.tensordot(transform - np.eye(2, 3), [x, y, np.ones_like(x)], 1)
    agreement[np.hypot(*travel) < _LEAST_DISTANCE] = 0  # As along the axis of a mirror.
    seeds = ndimage.binary_opening(agreement > _SEED_AGREEMENT, np.ones((3, 3)))
    grown = ndimage.binary_propagation(seeds, mask=agreement > _EDGE_AGREEMENT)
    return np.asarray(ndimage.binary_fill_holes(grown), dtype=np.uint8)
