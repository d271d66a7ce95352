"""Cutting large pictures into tiles at full resolution."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Box, Dataset, Example
from sortal.core.data.georeference import WindowedPicture, mosaic_of
from sortal.core.data.labels import plain_word
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import full_samples, picture_content, picture_header
from sortal.core.data.sources import Lazy, Source, Unavailable, ZipMember, read_content
from sortal.core.data.tags import read_tags
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.workers import progress

LEAST_TILE, MOST_OVERLAP = 16, 0.9


class _Photos:
    """The latest few decoded photos, so that all tiles of one share a decode."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: list[tuple[Source, np.ndarray | UnreadableError]] = []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Photos, ()

    def samples(self, source: Source) -> np.ndarray:
        with self._lock:
            found = next((kept for key, kept in self._latest if key is source), None)
            if found is None:
                try:
                    found = full_samples(read_content(source))
                except UnreadableError as error:
                    found = error.with_traceback(None)
                self._latest = [(source, found), *self._latest[:1]]
        if isinstance(found, UnreadableError):
            raise UnreadableError(str(found))
        return found


@dataclass(frozen=True, eq=False)
class Crop(Lazy):
    whole: Source
    box: Box
    photos: _Photos
    mosaic: WindowedPicture | None = None

    def content(self) -> np.ndarray:
        if self.mosaic:
            return self.mosaic.window(self.box)
        left, top, right, bottom = self.box
        return self.photos.samples(self.whole)[top:bottom, left:right]


@dataclass(frozen=True)
class Tiling:
    """The model file stores it."""

    reader: ClassVar[str] = "picture"
    size: int
    overlap: float = 0.0

    def __post_init__(self) -> None:
        if self.size < LEAST_TILE:
            raise SortalError(f"--tile is {self.size}; it must be {LEAST_TILE} pixels or more.")
        if not 0 <= self.overlap <= MOST_OVERLAP:
            raise SortalError(
                f"--overlap is {self.overlap}; give a share from 0 to {MOST_OVERLAP}."
            )

    def boxes(self, area: Box, width: int, height: int) -> list[Box]:
        """Whole tiles that cover an area of a picture, row by row."""
        lefts, tops = self.starts(area[0], area[2], width), self.starts(area[1], area[3], height)
        return [
            (left, top, min(left + self.size, width), min(top + self.size, height))
            for top in tops
            for left in lefts
        ]

    def starts(self, low: int, high: int, limit: int) -> list[int]:
        if high - low <= self.size:  # A small area is seen at the scale of any other tile.
            return [max(0, min((low + high - self.size) // 2, limit - self.size))]
        step = max(1, round(self.size * (1 - self.overlap)))
        return [*range(low, high - self.size, step), high - self.size]


@dataclass(frozen=True)
class Boxes:
    """The examples were boxes that someone drew, so the model cannot cut a picture up itself."""

    reader: ClassVar[str] = "picture"

    def __bool__(self) -> Literal[False]:
        """`if spec.cutting` asks whether a model cuts its inputs."""
        return False


def cut_pictures(pictures: Iterable[Example], tiling: Tiling | None) -> Iterator[Example]:
    """Each picture's tiles, or the box that its columns name. A mosaic's empty ones are skipped."""
    photos, source = _Photos(), None
    for picture in pictures:
        try:
            if source is None or not _same_file(picture.source, source):
                source, mosaic = None, mosaic_of(picture.source)
                size, header = (
                    (mosaic.size, None) if mosaic else picture_header(picture_content(picture))
                )
                source, tags = picture.source, read_tags(header)
            area = _box_in(picture.columns, *size) or (0, 0, *size)
            boxes = tiling.boxes(area, *size) if tiling else [area]
        except UnreadableError as error:
            yield replace(picture, source=Unavailable(str(error)))
            continue
        known: dict[str, Any] = {name: tags[name] for name in ("date", "camera") if name in tags}
        whole = replace(picture, columns={**known, **picture.columns}, mask=None)
        try:
            for box in mosaic.with_data(boxes) if mosaic and tiling else boxes:
                position = mosaic.position(box) if mosaic else tags.get("gps", ())
                place = replace(picture.place, file=picture.name, box=box, position=position)
                yield replace(whole, source=Crop(source, box, photos, mosaic), place=place)
        except UnreadableError as error:
            yield replace(picture, source=Unavailable(str(error)))


def _same_file(one: Source, other: Source) -> bool:
    return isinstance(one, Path | ZipMember) and type(one) is type(other) and one == other


def _box_in(columns: Mapping[str, Any], width: int, height: int) -> Box | None:
    names = box_columns(columns)
    cells = [str(columns[name]) for name in names]
    if not any(cells):
        return None
    if not all(re.fullmatch(r"-?\d{1,9}([.,]\d*)?", cell) for cell in cells):
        raise UnreadableError(f"its box {', '.join(cells)} is not four numbers of pixels")
    values = [float(cell.replace(",", ".")) for cell in cells]
    scales = (width, height) * 2 if max(values) <= 1 else (1,) * 4  # Shares of the picture.
    left, top, right, bottom = (round(v * scale) for v, scale in zip(values, scales, strict=True))
    if plain_word(names[2]).startswith("w"):
        right, bottom = left + right, top + bottom
    box = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if min(box[2] - box[0], box[3] - box[1]) < 2:
        raise UnreadableError(
            f"its box {', '.join(cells)} holds nothing of its {width} x {height} pixels"
        )
    return box


def tile_name(path: str, box: Iterable[Any]) -> str:
    return f"{path}#{','.join(map(str, box))}"


def cut_dataset(dataset: Dataset, options: DataOptions, tiling: Tiling | None = None) -> Dataset:
    """A Dataset of tiles or boxes, where options, a model's `tiling` or a table ask for them."""
    tiling = Tiling(options.tile, options.overlap) if options.tile else tiling
    has_boxes = bool(dataset.examples and box_columns(dataset.examples[0].columns))
    if dataset.kind != "picture" or not (tiling or has_boxes):
        return dataset
    in_order = sorted(dataset.examples, key=lambda one: one.name) if has_boxes else dataset.examples
    examples, shapes = [], set()
    for one in cut_pictures(progress(in_order, "Measuring pictures", len(dataset)), tiling):
        if isinstance(one.source, Crop):
            left, top, right, bottom = box = one.source.box
            shapes.add((right - left, bottom - top))
            one = replace(one, name=tile_name(one.name, box))
        examples.append(one)
    if (
        not (tiling or dataset.drawings)
        and len(shapes) == 1
        and len(set(side := shapes.pop())) == 1
    ):
        tiling = Tiling(side[0]) if side[0] >= LEAST_TILE else None  # As `sortal label` writes.
    cut = f"tiles of {tiling.size} px" if tiling else "boxes"
    return replace(
        dataset, examples=examples, layout=f"{cut} from {dataset.layout}", cutting=tiling or Boxes()
    )
