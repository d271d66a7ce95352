"""Which windows a model learns from, and at which scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sortal.core.data.dataset import Box, Dataset, Example
from sortal.core.data.samples import turned
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.features.cache import Cache
from sortal.core.scoring.pixels import overlap_scores
from sortal.core.scoring.splits import Subset
from sortal.core.workers import parallel_map, progress
from sortal.domains.maps.backbone import PatchBackbone
from sortal.domains.maps.head import train
from sortal.domains.maps.rasters import NO_CLASS, Truth, fitted, open_raster
from sortal.domains.maps.samples import Sample, sample_window
from sortal.domains.maps.target import PixelSpec
from sortal.domains.maps.windows import WINDOW, Grid, View

_MOST_VIEWS = 4
"""Of one place. After the first, each is shifted and turned."""
_RARITY = 0.75
_TRIAL_STEPS, _TRIAL_SHARE = 200, 1 / 4
_LEAST_GAIN = 0.02
"""A short trial favours the coarser scale, which has less to learn."""


def truth_of(example: Example) -> Truth:
    assert isinstance(example.mask, Truth)
    return example.mask


class Drawn(NamedTuple):
    row: int
    sample: Sample


@dataclass
class Sampler:
    """Draws a bounded number of windows from some rows, once for each scale."""

    dataset: Dataset
    rows: np.ndarray
    backbone: PatchBackbone
    cache: Cache
    seed: int

    def __post_init__(self) -> None:
        classes = len(self.dataset.pixel_classes)
        truths = (truth_of(self.dataset.examples[row]) for row in self.rows)
        self.counts = np.array(list(parallel_map(lambda one: one.counts(classes), truths)))
        """(rows, classes): the labelled pixels."""
        self._rarity = np.maximum(self.counts.sum(axis=0) / self.counts.sum(), 1e-4) ** -_RARITY
        self._drawn: dict[tuple[View, int], list[Drawn]] = {}

    def draw(self, spec: PixelSpec, windows: int, rows: np.ndarray) -> list[Drawn]:
        """Those that lie in `rows`. Windows with rare classes are drawn more often."""
        if (key := (spec.view(None), windows)) not in self._drawn:
            worth = self.counts @ self._rarity
            expected = windows * worth / worth.sum()
            quotas = _evenly(expected, np.random.default_rng(self.seed))
            tasks = [task for task in zip(self.rows, quotas, expected, strict=True) if task[1]]
            found = parallel_map(lambda task: list(self._in_picture(spec, *task)), tasks)
            self._drawn[key] = [
                one for some in progress(found, "Reading windows", len(tasks)) for one in some
            ]
        wanted = set(rows.tolist())
        return [one for one in self._drawn[key] if one.row in wanted]

    def _in_picture(
        self, spec: PixelSpec, row: int, quota: int, expected: float
    ) -> Iterator[Drawn]:
        example, random = self.dataset.examples[row], np.random.default_rng([self.seed, row])
        try:
            raster = open_raster(example, spec.decoding, spec.scale)
            truth = truth_of(example).opened()
        except UnreadableError as error:
            raise SortalError(f"Cannot read {example.name} again: {error}.") from error
        grid = Grid(raster.size, spec.view(raster.pixel_size))
        by_value = np.r_[self._rarity, np.zeros(NO_CLASS + 1 - len(self._rarity))]

        def worth_of(box: Box) -> float:
            size = fitted((box[2] - box[0], box[3] - box[1]), 112)
            return float(by_value[truth.read(grid.own_box(box), size)].sum() + 1e-6)

        worth = np.array(list(map(worth_of, grid.boxes)))
        chances = np.minimum(quota * worth / worth.sum(), _MOST_VIEWS)
        for box, views, chance in zip(grid.boxes, _evenly(chances, random), chances, strict=True):
            turns = [1, *random.permutation(range(2, 9))]
            for turn in turns[:views]:
                place = box if turn == 1 else _shifted(box, grid, random)
                (pixels, valid), labels = grid.read(raster, place), grid.read(truth, place)
                labels = labels if valid is None else np.where(valid, labels, np.uint8(NO_CLASS))
                if (labels == NO_CLASS).all():
                    continue
                pixels, labels = (
                    np.ascontiguousarray(turned(one, turn)) for one in (pixels, labels)
                )
                encoded = self.backbone.encode(pixels, spec.patch, self.cache)
                if sample := sample_window(encoded, pixels, labels, spec.patch, random):
                    weights = sample.weights / np.float32(chance * expected / quota)
                    yield Drawn(int(row), replace(sample, weights=weights))


def _evenly(expected: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Whole numbers with these means, each within one of its mean."""
    return np.diff(np.floor(np.r_[0, expected.cumsum()] + random.random())).astype(int)


def _shifted(box: Box, grid: Grid, random: np.random.Generator) -> Box:
    start, end = np.array(box[:2]), np.array(box[2:])
    reach = (end - start) // 3
    shift = random.integers(-np.minimum(reach, start), np.minimum(reach, grid.working - end) + 1)
    left, top, right, bottom = np.r_[start + shift, end + shift].tolist()
    return left, top, right, bottom


def viewed(spec: PixelSpec, view: View, pixel_size: float | None) -> PixelSpec:
    ground = pixel_size and pixel_size / view.scale
    return replace(
        spec, size=WINDOW * view.patch, scale=view.scale, patch=view.patch, ground=ground
    )


def choose_scale(
    sampler: Sampler, candidates: list[PixelSpec], subset: Subset, windows: int
) -> tuple[PixelSpec, list[float]]:
    """From the finest, go coarser while that scores better across halves of these rows.

    Also gives the mean IoU of each scale that was tried.
    """
    halves, scores = dict(zip(subset.rows.tolist(), subset.folds(2), strict=True)), list[float]()
    if len(candidates) == 1 or len(set(halves.values())) < 2:
        return candidates[0], scores
    for place, spec in enumerate(candidates):
        drawn = sampler.draw(spec, max(16, round(windows * _TRIAL_SHARE**place)), subset.rows)
        parts = [[one.sample for one in drawn if halves[one.row] == half] for half in (0, 1)]
        scores.append(_crossed(parts, sampler.counts.shape[1], subset.seed) if all(parts) else 0)
        if place and scores[-1] < scores[-2] + _LEAST_GAIN:
            return candidates[place - 1], scores
    return candidates[-1], scores


def _crossed(halves: list[list[Sample]], classes: int, seed: int) -> float:
    def confusion(half: int) -> np.ndarray:
        held_out = halves[1 - half]
        answers = train(halves[half], classes, _TRIAL_STEPS, seed).scores(held_out).argmax(axis=1)
        truth = np.concatenate([one.labels for one in held_out], dtype=int)
        weights = np.concatenate([one.weights for one in held_out])
        return np.bincount(truth * classes + answers, weights, classes**2).reshape(classes, -1)

    total = np.sum(list(parallel_map(confusion, (0, 1))), axis=0)
    return float(np.nanmean(overlap_scores(np.diag(total), total.sum(1), total.sum(0))["iou"]))
