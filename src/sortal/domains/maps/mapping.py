"""Writing each tiled picture's overlay as it is through, then the cover table and the GeoJSON."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from sortal.core.data.dataset import Example
from sortal.core.data.pictures import decode_picture
from sortal.core.data.sources import Source, read_content
from sortal.core.data.tiles import Crop
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.files import (
    PathLike,
    csv_text,
    display_name,
    make_output_folder,
    save_beside_others,
)
from sortal.core.model.explanations import encode
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answer
from sortal.core.workers import log
from sortal.domains.maps import field_map


class Mapper:
    def __init__(self, model: Model, folder: PathLike) -> None:
        if "left" not in model.card.input.details:
            raise SortalError("--map needs tiles. Add --tile PX.")
        self._model, self._folder = model, Path(folder).expanduser()
        self._sources: dict[tuple[str, Any], Source] = {}
        make_output_folder(self._folder)

    def note(self, examples: Iterator[Example]) -> Iterator[Example]:
        """Pass examples on, and remember their pictures until these are drawn."""
        for example in examples:
            if isinstance(example.source, Crop):
                self._sources[example.name, example.columns.get("frame")] = example.source.whole
            yield example

    def draw(self, answers: Iterator[Answer]) -> Iterator[Answer]:
        rows = []
        for key, of_picture in groupby(answers, lambda one: (one["path"], one.get("frame"))):
            tiles = list(of_picture)
            yield from tiles
            source = self._sources.pop(key, None)
            if source is not None and not any(tile["error"] for tile in tiles):
                rows.append(self._describe(source, tiles))
        if rows:
            points = [field_map.geojson_point(row) for row in rows]
            layer = {
                "type": "FeatureCollection",
                "description": field_map.NOT_GEOREFERENCED,
                "features": points,
            }
            table = self._save(csv_text(rows), "cover.csv")
            points_file = self._save(json.dumps(layer, ensure_ascii=False), "photos.geojson")
            log.info("Wrote %s and %s. %s", table, points_file, field_map.NOT_GEOREFERENCED)

    def _save(self, text: str, name: str) -> str:
        return display_name(save_beside_others(text.encode(), self._folder, name))

    def _describe(self, source: Source, tiles: list[Answer]) -> dict[str, Any]:
        card, first = self._model.card, tiles[0]
        cells = field_map.cells_of(
            list({(t["left"], t["top"]): t for t in tiles}.values()), card.multi_label
        )
        cover = field_map.cover_of(cells, card.classes)
        frame = "" if first.get("frame") is None else f"-{first['frame']}"
        overlay = None
        with suppress(UnreadableError):  # The picture has gone since it was classified.
            pixels = decode_picture(read_content(source), field_map.OVERLAY_SIDE // 2).pixels
            content = encode(field_map.overlay(pixels, cells, cover))
            name = f"{Path(first['path']).stem}{frame}.overlay.jpg"
            overlay = display_name(save_beside_others(content, self._folder, name).name)
        return {
            **{
                name: first[name]
                for name in ("path", "time", "latitude", "longitude")
                if name in first
            },
            "tiles": len(tiles),
            "unfamiliar_share": round(sum(not tile["familiar"] for tile in tiles) / len(tiles), 6),
            "overlay": overlay,
            **{f"cover_{name}": share for name, share in cover.items()},
        }
