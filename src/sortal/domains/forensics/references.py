"""A collection of reference pictures, and how a suspect differs from its near copies there."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from sortal.core.audit.alignment import SIDE
from sortal.core.data.dataset import Dataset
from sortal.core.data.inputs import as_sequence, expand_inputs, is_one_picture
from sortal.core.data.pictures import Picture, decode_picture, picture_content, shrunk
from sortal.core.features.extractor import pixel_extractor
from sortal.core.features.picture_features import extract_picture_features
from sortal.core.features.previews import describe, preview_pixels
from sortal.core.workers import log
from sortal.domains.forensics.reference_index import ReferenceIndex

_MOST_MATCHES = 3
_COMPARED_SIDE = 900
_LEAST_AGREEMENT = 0.3
_CLEAR_CHANGE = 20
"""In levels out of 255, after blurring away what resizing and compression change."""


@dataclass(frozen=True)
class ReferenceMatch:
    path: str
    identical: bool
    changed_share: float
    aligned: np.ndarray = field(repr=False)
    """The reference, laid over the suspect."""
    difference: np.ndarray = field(repr=False)
    """1 is a clear change."""


class References:
    def __init__(self, inputs: Any) -> None:
        examples = list(expand_inputs(as_sequence(inputs, is_one_picture)))
        dataset = Dataset(examples, "the reference collection", "pictures")
        self._feature_set = extract_picture_features(dataset, pixel_extractor())[0]
        for example, cause in self._feature_set.unreadable[:20]:
            log.warning("Left out of the references: %s: %s.", example.name, cause)
        greys = [preview_pixels(info.preview, SIDE) for info in self._feature_set.infos]
        self._index = ReferenceIndex(np.stack(greys))

    def matches(self, picture: Picture, digest: bytes, source: object) -> list[ReferenceMatch]:
        """The closest first. The suspect's own file may lie among the references."""
        grey, feature_set = preview_pixels(describe(picture)[1], SIDE), self._feature_set
        found = [
            (feature_set.dataset.examples[row], feature_set.infos[row].digest == digest, transform)
            for row, transform in self._index.copies_of(grey)
            if not (isinstance(source, Path) and source == feature_set.dataset.examples[row].source)
        ]
        ours, matches = _shrunk(picture.pixels), []
        for example, identical, rough in found[: 2 * _MOST_MATCHES]:
            theirs = _shrunk(decode_picture(picture_content(example), _COMPARED_SIDE).pixels)
            placed = _from_square(theirs) @ rough @ np.linalg.inv(_from_square(ours))
            # An edit can lead the fit astray where the frames are simply the same.
            framed = _from_square(theirs) @ np.linalg.inv(_from_square(ours))
            overlays = [
                _Overlay(ours, theirs, one) for one in (_refined(ours, theirs, placed), framed)
            ]
            best = max(overlays, key=lambda overlay: overlay.agreement)
            if best.agreement >= _LEAST_AGREEMENT:
                gap = best.difference() / _CLEAR_CHANGE
                changed = cv2.morphologyEx(gap, cv2.MORPH_OPEN, np.ones((5, 5))) > 1
                matches.append(
                    ReferenceMatch(
                        example.name, identical, float(changed.mean()), best.aligned, gap
                    )
                )
        return matches[:_MOST_MATCHES]


class _Overlay:
    def __init__(self, ours: np.ndarray, theirs: np.ndarray, transform: np.ndarray) -> None:
        size, flags = ours.shape[1::-1], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        self.aligned, inside = (
            cv2.warpPerspective(one, transform, size, flags=flags)
            for one in (theirs, np.ones(theirs.shape[:2], np.uint8))
        )
        self._shared = cv2.erode(inside, np.ones((13, 13), np.uint8)) > 0
        # The coarser of the two decides how fine a change can be told from resizing.
        blur = 1.5 * max(1.0, abs(np.linalg.det(transform[:2, :2])) ** -0.5)
        self._pair = [
            cv2.GaussianBlur(np.float32(1) * one, (0, 0), blur) for one in (ours, self.aligned)
        ]
        first, second = (
            np.tanh(one - cv2.GaussianBlur(one, (0, 0), 2 * blur)) * self._shared
            for one in (one.mean(axis=-1) for one in self._pair)
        )
        # Wires and stripes agree wherever they slide to, so only a peak counts.
        places = 7 * blur * np.exp(2j * np.pi * np.arange(24) / 24)
        slid = [
            np.vdot(first, np.roll(second, (round(z.real), round(z.imag)), (0, 1))) for z in places
        ]
        lengths = np.linalg.norm(first) * np.linalg.norm(second) + 1
        self.agreement = (np.vdot(first, second) - max(0, *slid)) / lengths

    def difference(self) -> np.ndarray:
        """A change of tone is no local edit, so that is fitted and taken out."""
        (wanted, given), fitting = self._pair, self._shared
        terms = np.dstack([given, np.square(given) / 255, np.full(fitting.shape, 128, np.float32)])
        for _ in range(2):  # The second fit leaves the edits out.
            tones = np.linalg.lstsq(terms[fitting][::7], wanted[fitting][::7], rcond=1e-5)[0]
            gap = abs(wanted - terms @ tones).max(axis=-1) * self._shared
            fitting = self._shared & (gap <= np.quantile(gap[self._shared], 0.8))
        return np.asarray(gap)


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(shrunk(Image.fromarray(pixels), _COMPARED_SIDE))


def _from_square(pixels: np.ndarray) -> np.ndarray:
    """From a row and column between -1 and 1 to a pixel's x and y."""
    height, width = pixels.shape[:2]
    return np.array([[0, width, width - 1], [height, 0, height - 1], [0, 0, 2]]) / 2


def _refined(ours: np.ndarray, theirs: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Edits would pull at the fit, so the second round goes by the parts that agree."""
    greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY).astype(np.float32) for one in (ours, theirs)]
    affine: np.ndarray = transform[:2].astype(np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)
    trusted = np.ones(theirs.shape[:2], np.uint8)
    try:
        for blur in (9, 3):
            affine = cv2.findTransformECC(
                greys[0], greys[1], affine, cv2.MOTION_AFFINE, stop, trusted, blur
            )[1]
            moved = cv2.warpAffine(greys[0], affine, theirs.shape[1::-1], borderValue=np.nan)
            gap = cv2.blur(np.nan_to_num(abs(moved - greys[1])), (15, 15))
            trusted = (gap <= np.quantile(gap, 0.85)).astype(np.uint8)
    except cv2.error:  # It did not converge, which leaves the matcher's own fit.
        return transform
    return np.vstack([affine, [0, 0, 1]])
