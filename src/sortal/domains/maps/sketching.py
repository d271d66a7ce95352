"""A quick map from a few painted strokes, for the painting page: `train`'s head, fitted briefly."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Example
from sortal.core.data.pictures import picture_content, picture_header
from sortal.core.data.samples import Decoding
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.features.cache import Cache
from sortal.core.workers import blas_threads, parallel_map
from sortal.domains.maps.backbone import Encoded, PatchBackbone
from sortal.domains.maps.descent import Network
from sortal.domains.maps.head import PixelHead, train
from sortal.domains.maps.rasters import NO_CLASS, ArrayTruth, Raster, fitted, open_raster
from sortal.domains.maps.samples import Sample, sample_window
from sortal.domains.maps.windows import Grid, View, usual_view

STEPS = 60
"""For each new map, so the wait does not grow with the strokes."""
ROUNDS = 6
"""Of that many steps, until a network that began afresh is worth keeping."""
MAP_SIDE = 1400
_PICTURES_KEPT = 3


class Painting(Protocol):
    def mask(self) -> Image.Image:
        """Each pixel's class, or NO_CLASS."""


class _Opened(NamedTuple):
    raster: Raster
    view: View
    grid: Grid
    windows: list[tuple[Encoded, np.ndarray]]


class _Lesson(NamedTuple):
    painting: Painting
    samples: list[Sample]
    counts: np.ndarray
    """The painted pixels of each value."""


class Sketcher:
    """For one thread at a time. Only a picture whose strokes have changed is sampled again."""

    def __init__(
        self, pictures: Mapping[str, Example], decoding: Decoding, weights: Path | None = None
    ) -> None:
        self._pictures, self._decoding, self._backbone = pictures, decoding, PatchBackbone(weights)
        self._opened = lru_cache(_PICTURES_KEPT)(self._open)
        self._lessons: dict[str, _Lesson] = {}
        self._network: Network | None = None
        self._rounds = 0

    @property
    def is_rough(self) -> bool:
        """Whether asking again would give a better map from the same strokes."""
        return 0 < self._rounds < ROUNDS

    def sketch(self, name: str, paintings: Mapping[str, Painting]) -> np.ndarray | None:
        """A picture's classes, perhaps reduced. None until two classes have been painted."""
        if self.is_rough or paintings != {n: one.painting for n, one in self._lessons.items()}:
            self._learn({n: self._lesson(n, painting) for n, painting in paintings.items()})
        # Opened even without a map, so that the first strokes do not wait for the backbone.
        raster, _, grid, windows = self._opened(name)
        if self._network is None:
            return None
        mapper = PixelHead(self._network.layers()).mapper()
        answers = parallel_map(lambda window: mapper(*window), windows)
        return np.concatenate(list(grid.strips(answers, raster, fitted(raster.size, MAP_SIDE))))

    def _learn(self, lessons: dict[str, _Lesson]) -> None:
        """More paint adds to what is known. If any has gone, nothing of it may linger."""
        before, values = _values_in(self._lessons), _values_in(lessons)
        has_lost = any(
            name not in lessons or (lessons[name].counts < old.counts).any()
            for name, old in self._lessons.items()
        )
        if has_lost or values != before:
            self._network, self._rounds = None, 0
        if len(values) > 1:
            samples = [sample for one in lessons.values() for sample in one.samples]
            with blas_threads(1):  # The products are too small to share.
                self._network = train(samples, max(values) + 1, STEPS, self._rounds, self._network)
            self._rounds += 1
        self._lessons = lessons

    def _open(self, name: str) -> _Opened:
        example = self._pictures[name]
        try:
            view = usual_view(picture_header(picture_content(example))[0])
            raster = open_raster(example, self._decoding, view.scale)
        except UnreadableError as error:
            raise SortalError(f"Cannot read {name}: {error}.") from error
        grid = Grid(raster.size, view)
        pixels = [grid.read(raster, box).pixels for box in grid.boxes]
        with Cache("patches") as cache:
            encoded = parallel_map(lambda p: self._backbone.encode(p, view.patch, cache), pixels)
            return _Opened(raster, view, grid, list(zip(encoded, pixels, strict=True)))

    def _lesson(self, name: str, painting: Painting) -> _Lesson:
        if name in self._lessons and self._lessons[name].painting == painting:
            return self._lessons[name]
        raster, view, grid, windows = self._opened(name)
        mask, random, samples = painting.mask(), np.random.default_rng(0), []
        truth = ArrayTruth(np.asarray(mask))
        for box, (encoded, pixels) in zip(grid.boxes, windows, strict=True):
            labels = grid.read(truth, box)
            if (valid := raster.valid(grid.own_box(box), labels.shape[::-1])) is not None:
                labels = np.where(valid, labels, np.uint8(NO_CLASS))
            if sample := sample_window(encoded, pixels, labels, view.patch, random):
                samples.append(sample)
        return _Lesson(painting, samples, np.array(mask.histogram()[:NO_CLASS]))


def _values_in(lessons: Mapping[str, _Lesson]) -> set[int]:
    samples = (sample for one in lessons.values() for sample in one.samples)
    return {value for sample in samples for value in np.unique(sample.labels).tolist()}
