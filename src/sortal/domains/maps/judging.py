"""Comparing held-out pictures' maps with their truth."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Box, Example
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.workers import parallel_map, progress
from sortal.domains.maps.answering import WindowModel, classify
from sortal.domains.maps.choosing import truth_of
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.rasters import NO_CLASS, Truth, fitted, open_raster
from sortal.domains.maps.target import PixelSpec
from sortal.domains.maps.windows import Grid

MOST_SHOWN, _SHOWN_SIDE = 6, 420
_CHECKED_PIXELS, _CHECK_STEP = 400, 257


class Judged(NamedTuple):
    """One picture. Counts are of the pixels that have both a label and data."""

    row: int
    fold: str
    counts: np.ndarray
    """(3, classes): rightly found, truly there, and answered."""
    confidence: float
    is_familiar: bool
    checks: np.ndarray
    """(2, pixels): the confidence of some pixels, and whether they are right."""

    @property
    def wrong_share(self) -> float:
        return float(1 - self.counts[0].sum() / max(1, self.counts[1].sum()))


class Shown(NamedTuple):
    judged: Judged
    pixels: np.ndarray
    truth: np.ndarray
    answer: np.ndarray


class Scorer(NamedTuple):
    """A fold's model."""

    fold: str
    spec: PixelSpec
    run: WindowModel
    familiar_from: float


@dataclass
class Judge:
    """Keeps a few numbers for each picture, and small copies of the worst."""

    examples: list[Example]
    classes: list[str]
    clean_rows: set[int]
    judged: list[Judged] = field(default_factory=list)
    worst: list[Shown] = field(default_factory=list)
    on_ground: list[tuple[Example, ClassMap]] = field(default_factory=list)
    mapped_pixels: int = 0
    """Of the clean rows, with a label or without."""

    def __post_init__(self) -> None:
        self.confusion = np.zeros((len(self.classes),) * 2, np.int64)
        """Of the clean rows: true classes by answers."""

    def score(self, rows: Iterable[int], scorer: Scorer) -> None:
        rows = list(rows)
        found = parallel_map(lambda row: self._visit(int(row), scorer), rows)
        for shown, confusion, class_map in progress(found, "Scoring", len(rows)):
            if not confusion.any():
                continue
            self.judged.append(shown.judged)
            if shown.judged.row in self.clean_rows:
                self.confusion += confusion
                self.mapped_pixels += int(sum(class_map.counts))
                self.worst = heapq.nlargest(
                    MOST_SHOWN, [*self.worst, shown], lambda one: one.judged.wrong_share
                )
                if class_map.pixel_size:
                    self.on_ground.append((self.examples[shown.judged.row], class_map))

    def _visit(self, row: int, scorer: Scorer) -> tuple[Shown, np.ndarray, ClassMap]:
        example, spec, checks = self.examples[row], scorer.spec, list[np.ndarray]()

        def check(grid: Grid, box: Box, probabilities: np.ndarray) -> None:
            labels = grid.read(truth, box)
            # Counted among the labelled pixels, as a lattice can miss every thin stroke.
            rows, columns = (one[::_CHECK_STEP] for one in np.nonzero(labels != NO_CLASS))
            some = probabilities[:, rows, columns]
            checks.append(np.array([some.max(0), some.argmax(0) == labels[rows, columns]]))

        try:
            raster, truth = (
                open_raster(example, spec.decoding, spec.scale),
                truth_of(example).opened(),
            )
            found = classify(raster, spec.view(raster.pixel_size), scorer.run, self.classes, check)
        except UnreadableError as error:
            raise SortalError(f"Cannot score {example.name}: {error}.") from error
        confusion = confusion_of(found.map, truth)
        checked = np.hstack(checks)
        judged = Judged(
            row,
            scorer.fold,
            np.array([np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)]),
            found.confidence,
            found.familiarity >= scorer.familiar_from,
            checked[:, :: checked.shape[1] // _CHECKED_PIXELS + 1].copy(),
        )
        whole, small = (0, 0, *raster.size), fitted(raster.size, _SHOWN_SIDE)
        copies = raster.read(whole, small).pixels, truth.read(whole, small)
        return Shown(judged, *copies, found.map.reduced(_SHOWN_SIDE)), confusion, found.map


def confusion_of(class_map: ClassMap, truth: Truth) -> np.ndarray:
    """(true classes, answers), over every pixel at full size."""
    classes = len(class_map.classes)
    confusion = np.zeros((NO_CLASS + 1,) * 2, np.int64)
    for top, answers in class_map.strips():
        rows, width = answers.shape
        labels = truth.read((0, top, width, top + rows), (width, rows))
        confusion[np.diag_indices(NO_CLASS + 1)] += Image.fromarray(labels).histogram()
        differs = np.flatnonzero(labels != answers)
        true, answered = labels.ravel()[differs].astype(int), answers.ravel()[differs]
        confusion += np.bincount(true << 8 | answered, minlength=2**16).reshape(confusion.shape)
        confusion[np.diag_indices(NO_CLASS + 1)] -= np.bincount(true, minlength=NO_CLASS + 1)
    return confusion[:classes, :classes]
