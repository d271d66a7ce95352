"""A tile model's answers for a mosaic, as a class for each of its pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sortal.core.data.dataset import LABEL_SEPARATOR, POSITION_COLUMNS, Box
from sortal.core.data.georeference import WindowedPicture
from sortal.core.data.samples import Decoding
from sortal.core.data.tiles import Tiling
from sortal.core.errors import SortalError
from sortal.core.files import display_name, save_beside_others
from sortal.core.model.explanations import encode
from sortal.core.model.predictions import Stream
from sortal.core.workers import log
from sortal.domains.maps import drawing, field_map
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.geo.hooks import Prescribe
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.mosaic_raster import MosaicRaster
from sortal.domains.maps.geo.patches import BAND_ROWS, values_of
from sortal.domains.maps.geo.placed_files import areas_of, write_placed
from sortal.domains.maps.rasters import NO_CLASS

_NO_LABEL = "no label"


class TileMap:
    """A pixel goes to the nearest tile. Each set of several labels gets a value of its own."""

    def __init__(self, mosaic: WindowedPicture, tiling: Tiling, classes: list[str]) -> None:
        assert isinstance(mosaic, Mosaic)
        self._mosaic, self._classes = mosaic, classes
        self._tiles = self._unfamiliar = self._failed = 0
        self._values = {name: value for value, name in enumerate(classes[:NO_CLASS])}
        if classes[NO_CLASS:]:  # A byte cannot tell them all apart, so only those found count.
            self._values = {}
        self._starts = [np.array(tiling.starts(0, side, side)) for side in mosaic.size]
        self._side = tiling.size
        self._grid = np.full([len(starts) for starts in self._starts[::-1]], NO_CLASS, np.uint8)

    def watch(self, tiles: Stream) -> Stream:
        for answered in tiles:
            box, prediction = answered.example.place.box, answered.prediction
            if box is None or prediction.error:
                self._failed += 1
            else:
                self._add(box, prediction.labels)
                self._tiles += 1
                self._unfamiliar += not prediction.familiar
            yield answered

    def write(
        self, name: str, decoding: Decoding, folder: Path, prescribe: Prescribe
    ) -> list[dict[str, Any]]:
        """Its row of cover.csv. A map with gaps would pass for a whole one, so none is made."""
        if self._failed:
            log.warning("%s gets no map, because parts of it cannot be read.", name)
            return []
        mosaic, stem = self._mosaic, Path(name).stem
        class_map = ClassMap.of(self._strips(decoding.bands), self._values, mosaic.pixel_size)
        values = class_map.reduced(field_map.OVERLAY_SIDE)
        picture = MosaicRaster(mosaic, decoding).read((0, 0, *mosaic.size), values.T.shape)
        page = drawing.overlay(picture.pixels, values, class_map.cover)
        overlay = save_beside_others(encode(page), folder, f"{stem}.overlay.jpg")
        counts = {
            one: sum(class_map.counts[value] for value in values_of(one, class_map))
            for one in self._classes
        }
        row = {
            "path": name,
            **dict(zip(POSITION_COLUMNS, mosaic.position((0, 0, *mosaic.size)), strict=False)),
            "counts": "tiles",
            "tiles": self._tiles,
            "unfamiliar_share": round(self._unfamiliar / self._tiles, 6),
            "overlay": display_name(overlay.name),
            **{f"cover_{one}": round(n / sum(class_map.counts), 6) for one, n in counts.items()},
            **write_placed(mosaic, class_map, folder, stem),
            **areas_of(mosaic, counts),
        }
        prescribe(name, mosaic, class_map, 2 * self._unfamiliar < self._tiles)
        return [row]

    def _add(self, box: Box, labels: Sequence[str]) -> None:
        value = self._values.setdefault(
            LABEL_SEPARATOR.join(labels) or _NO_LABEL, len(self._values)
        )
        if value == NO_CLASS:
            raise SortalError(f"A map holds at most {NO_CLASS} different answers. Leave --map out.")
        column, row = map(np.searchsorted, self._starts, box[:2])
        self._grid[row, column] = value

    def _strips(self, bands: Sequence[int]) -> Iterator[np.ndarray]:
        columns, rows = (
            np.searchsorted((starts[:-1] + self._side + starts[1:]) // 2, np.arange(side), "right")
            for starts, side in zip(self._starts, self._mosaic.size, strict=True)
        )
        for box in self._mosaic.blocks(len(columns), BAND_ROWS):
            own, places = np.unique(rows[box[1] : box[3]], return_inverse=True)
            strip = self._grid[own].take(columns, axis=1)[places]
            if self._mosaic.may_lack_data:
                strip[~self._mosaic.has_data(box, bands)] = NO_CLASS
            yield strip
