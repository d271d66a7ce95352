"""Writing each tiled picture's overlay as it is through, then the cover table and the GeoJSON."""

import json
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import Source, read_content
from sortal.core.data.tiles import Crop
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.files import csv_text, display_name, make_output_folder, save_beside_others
from sortal.core.model.explanations import encode
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answered, Stream
from sortal.core.model.specs import PictureSpec
from sortal.core.workers import log
from sortal.domains.maps import field_map


def draw_maps(stream: Stream, model: Model, folder: Path) -> Stream:
    spec = model.card.input
    if not isinstance(spec, PictureSpec) or not spec.cutting:
        raise SortalError("--map needs tiles. Add --tile PX.")
    make_output_folder(folder)
    return _drawing(stream, model.classes, spec.decoding, folder)


def _drawing(stream: Stream, classes: list[str], decoding: Decoding, folder: Path) -> Stream:
    rows = []
    for _, of_picture in groupby(stream, lambda one: (one.example.name, one.example.place.frame)):
        tiles = list(of_picture)
        yield from tiles
        source = tiles[0].example.source
        if isinstance(source, Crop) and not any(tile.prediction.error for tile in tiles):
            rows.append(_describe(source.whole, tiles, classes, decoding, folder))
    if rows:
        layer = {
            "type": "FeatureCollection",
            "description": field_map.NOT_GEOREFERENCED,
            "features": [field_map.geojson_point(row) for row in rows],
        }
        texts = {
            "cover.csv": csv_text(rows),
            "photos.geojson": json.dumps(layer, ensure_ascii=False),
        }
        saved = [save_beside_others(text.encode(), folder, name) for name, text in texts.items()]
        log.info("Wrote %s and %s. %s", *map(display_name, saved), field_map.NOT_GEOREFERENCED)


def _describe(
    source: Source, tiles: list[Answered], classes: list[str], decoding: Decoding, folder: Path
) -> dict[str, Any]:
    (example, first) = tiles[0]
    cells = field_map.cells_of(
        {tile.place.box: one.labels for tile, one in tiles if tile.place.box}
    )
    cover = field_map.cover_of(cells, classes)
    frame = "" if example.place.frame is None else f"-{example.place.frame}"
    overlay = None
    with suppress(UnreadableError):  # The picture has gone since it was classified.
        pixels = decode_picture(read_content(source), field_map.OVERLAY_SIDE // 2, decoding).pixels
        content = encode(field_map.overlay(pixels, cells, cover))
        name = f"{Path(first.path).stem}{frame}.overlay.jpg"
        overlay = display_name(save_beside_others(content, folder, name).name)
    return {
        "path": first.path,
        **{k: v for k, v in first.details.items() if k in ("time", "latitude", "longitude")},
        "tiles": len(tiles),
        "unfamiliar_share": round(sum(not one.familiar for _, one in tiles) / len(tiles), 6),
        "overlay": overlay,
        **{f"cover_{name}": share for name, share in cover.items()},
    }
