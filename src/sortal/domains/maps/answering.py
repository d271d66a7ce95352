"""A pixel model's answer for a picture: its map, and the cover of each class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Box, Example
from sortal.core.errors import UnreadableError
from sortal.core.model.explanations import Explanation
from sortal.core.model.model import Model
from sortal.core.model.predictions import Prediction
from sortal.core.workers import parallel_map
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.drawing import overlay
from sortal.domains.maps.rasters import Raster, fitted, open_raster
from sortal.domains.maps.target import PixelSpec
from sortal.domains.maps.windows import Grid, View

_MOST_WINDOWS_ON_A_CORE = 48
_MOST_ENLARGEMENT = 16
_HEAT_SIDE, _SHOWN_SIDE = 64, 1024

WindowModel = Callable[[np.ndarray], tuple[np.ndarray, float]]
"""From a window's pixels to its probabilities (classes, height, width) and its familiarity."""


class Mapped(NamedTuple):
    map: ClassMap
    confidence: float
    """The mean over the pixels."""
    familiarity: float
    """The median over the windows."""


def classify(
    raster: Raster,
    view: View,
    model: WindowModel,
    classes: list[str],
    watch: Callable[[Grid, Box, np.ndarray], None] | None = None,
) -> Mapped:
    """Memory grows with the raster's width, and not with its area. `watch` sees each window."""
    if view.scale > _MOST_ENLARGEMENT:
        raise UnreadableError(
            f"its pixels cover {view.scale:,.0f} times the ground that the model's do"
        )
    grid = Grid(raster.size, view)
    sureness, likeness = np.zeros(2), []

    def visit(box: Box) -> tuple[np.ndarray, float, np.ndarray] | None:
        pixels, valid = grid.read(raster, box)
        if valid is not None and not valid.any():
            return None
        probabilities, familiarity = model(pixels)
        if watch:
            watch(grid, box, probabilities)
        peaks = probabilities[:, ::4, ::4].max(axis=0)
        return probabilities, familiarity, peaks if valid is None else peaks[valid[::4, ::4]]

    def answers() -> Iterator[np.ndarray | None]:
        # Small pictures share the cores among themselves.
        is_large = len(grid.boxes) > _MOST_WINDOWS_ON_A_CORE
        for found in parallel_map(visit, grid.boxes) if is_large else map(visit, grid.boxes):
            if found is not None:
                likeness.append(found[1])
                sureness[:] += found[2].sum(), found[2].size
            yield found and found[0]

    class_map = ClassMap.of(grid.strips(answers(), raster), classes, raster.pixel_size)
    if not any(class_map.counts):
        raise UnreadableError("all of it is transparent or has no data")
    familiarity = -1 if raster.is_off_scale else np.median(likeness)
    return Mapped(class_map, float(sureness[0] / max(1, sureness[1])), float(familiarity))


def spec_of(model: Model) -> PixelSpec:
    spec = model.card.input
    assert isinstance(spec, PixelSpec)
    return spec


def window_model(model: Model) -> WindowModel:
    def run(pixels: np.ndarray) -> tuple[np.ndarray, float]:
        outputs = model.run({"picture": pixels})
        return outputs["probabilities"], float(outputs["familiarity"])

    return run


def predict_pixels(model: Model, example: Example) -> Prediction:
    """Its label is the class that covers most, and its probabilities are the cover."""
    spec = spec_of(model)
    try:
        raster = open_raster(example, spec.decoding, spec.scale)
        found = classify(raster, spec.view(raster.pixel_size), window_model(model), model.classes)
    except UnreadableError as error:
        return model.answer(example, error)
    cover = found.map.cover
    largest = max(cover, key=cover.__getitem__)
    columns = example.place.columns() | {f"cover_{name}": share for name, share in cover.items()}
    return Prediction(
        path=example.name,
        label=largest,
        confidence=round(found.confidence, 6),
        familiar=found.familiarity >= model.card.familiar_from,
        labels=(largest,),
        probabilities=cover,
        details={name: columns.get(name) for name in model.card.details},
        map=found.map,
    )


def small_copy(model: Model, example: Example, size: tuple[int, int], longest: int) -> np.ndarray:
    small = fitted(size, longest)
    raster = open_raster(example, spec_of(model).decoding, small[0] / size[0])
    return raster.read((0, 0, *raster.size), small).pixels


@dataclass(frozen=True)
class MapExplanation(Explanation):
    """A map explains itself. Its heat is the share of `label` in each part of the picture."""

    def overlay(self, longest: int = 640) -> Image.Image:
        if self.shown is None:
            return super().overlay(longest)
        class_map, picture = self.prediction.map, Image.fromarray(self.shown)
        small = np.asarray(picture.resize(fitted(class_map.size, longest)))
        return overlay(small, class_map.reduced(longest), class_map.cover)


def explain_pixels(model: Model, example: Example, label: str | None) -> Explanation:
    prediction = predict_pixels(model, example)
    if (class_map := prediction.map) is None:
        return Explanation(prediction)
    label = label or prediction.labels[0]
    marks = Image.fromarray(
        np.float32(class_map.reduced(_SHOWN_SIDE) == model.classes.index(label))
    )
    heat = np.asarray(marks.resize(fitted(class_map.size, _HEAT_SIDE), Image.Resampling.BOX))
    shown = small_copy(model, example, class_map.size, _SHOWN_SIDE)
    return MapExplanation(prediction, label, heat, shown)
