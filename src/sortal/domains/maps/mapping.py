"""Writing each tiled picture's overlay as it is through, then the cover table and the GeoJSON."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from sortal.core.data.georeference import warn_of_lost_place
from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import Source, read_content
from sortal.core.data.tiles import Crop, Tiling
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.files import csv_text, display_name, make_output_folder, save_beside_others
from sortal.core.model.explanations import encode
from sortal.core.model.model import Model
from sortal.core.model.predictions import Answered, Stream
from sortal.core.model.specs import PictureSpec
from sortal.core.spray import Spray
from sortal.core.workers import log
from sortal.domains.maps import field_map
from sortal.domains.maps.geo.hooks import prescribing, spraying
from sortal.domains.maps.pixel_files import write_pixel_maps


def draw_maps(stream: Stream, model: Model, folder: Path, spray: Spray | None = None) -> Stream:
    if model.card.maps_pixels:
        maps = write_pixel_maps(stream, model, folder)
        return prescribing(maps, spray, folder) if spray else maps
    spec = model.card.input
    if not isinstance(spec, PictureSpec) or not isinstance(spec.cutting, Tiling):
        raise SortalError("--map needs tiles. Add --tile PX.")
    make_output_folder(folder)
    return _drawing(stream, model.classes, spec.cutting, spec.decoding, folder, spray)


def _drawing(
    stream: Stream,
    classes: list[str],
    tiling: Tiling,
    decoding: Decoding,
    folder: Path,
    spray: Spray | None,
) -> Stream:
    photos, rows = [], []
    with spraying(spray, folder) as prescribe:
        for first, of_picture in _by_picture(stream):
            source = first.example.source
            if isinstance(source, Crop) and source.mosaic:
                from sortal.domains.maps.geo.tile_map import TileMap

                tile_map = TileMap(source.mosaic, tiling, classes)
                yield from tile_map.watch(of_picture)
                rows += tile_map.write(first.example.name, decoding, folder, prescribe)
                continue
            answers = list(of_picture)
            yield from answers
            if isinstance(source, Crop) and not any(one.prediction.error for one in answers):
                warn_of_lost_place(source.whole, first.example.name)
                photos.append(_describe(source.whole, answers, classes, decoding, folder))
                rows.append(photos[-1])
    if rows:
        saved = save_beside_others(csv_text(rows).encode(), folder, "cover.csv")
        log.info("Wrote %s.", display_name(saved))
    if photos:
        layer = {
            "type": "FeatureCollection",
            "description": field_map.NOT_GEOREFERENCED,
            "features": [field_map.geojson_point(row) for row in photos],
        }
        text = json.dumps(layer, ensure_ascii=False)
        saved = save_beside_others(text.encode(), folder, "photos.geojson")
        log.info("Wrote %s. %s", display_name(saved), field_map.NOT_GEOREFERENCED)


def _by_picture(stream: Stream) -> Iterator[tuple[Answered, Stream]]:
    """Each picture's first answer, and all its answers, which may be too many to hold."""
    for _, group in groupby(stream, lambda one: (one.example.name, one.example.place.frame)):
        tiles = iter(group)
        yield (first := next(tiles)), chain([first], tiles)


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
        "counts": "tiles",
        "tiles": len(tiles),
        "unfamiliar_share": round(sum(not one.familiar for _, one in tiles) / len(tiles), 6),
        "overlay": overlay,
        **{f"cover_{name}": share for name, share in cover.items()},
    }
