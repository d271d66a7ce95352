"""From a picture's classified tiles to its cover, its overlay and a point on a map."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from sortal.core.data.dataset import Box
from sortal.core.data.pictures import shrunk
from sortal.core.report.charts import colour

OVERLAY_SIDE = 1600
NOT_GEOREFERENCED = "Each point is where a photo was taken. Tiles are not georeferenced."
_MOST_IN_LEGEND = 20

Cells = list[tuple[Box, tuple[str, ...]]]


def cells_of(tiles: Mapping[Box, tuple[str, ...]]) -> Cells:
    """The part of the picture that is nearest each tile's centre, so that none counts twice."""

    def spans(low: int, high: int) -> dict[int, tuple[int, int]]:
        edges = sorted({(tile[low], tile[high]) for tile in tiles})
        cuts = [(before[1] + after[0]) // 2 for before, after in pairwise(edges)]
        bounds = pairwise([edges[0][0], *cuts, edges[-1][1]])
        return {start: span for (start, _), span in zip(edges, bounds, strict=True)}

    across, down = spans(0, 2), spans(1, 3)
    cells = []
    for box, labels in tiles.items():
        (left, right), (top, bottom) = across[box[0]], down[box[1]]
        cells.append(((left, top, right, bottom), labels))
    return cells


def cover_of(cells: Cells, classes: list[str]) -> dict[str, float]:
    areas: dict[str, int] = defaultdict(int)
    total = 0
    for (left, top, right, bottom), labels in cells:
        total += (area := (right - left) * (bottom - top))
        for label in labels:
            areas[label] += area
    return {name: round(areas[name] / total, 6) for name in classes}


def overlay(pixels: np.ndarray, cells: Cells, cover: dict[str, float]) -> Image.Image:
    """The picture tinted by class, above a legend."""
    picture = shrunk(Image.fromarray(pixels), OVERLAY_SIDE)
    scale = picture.width / max(box[2] for box, _ in cells)
    tones = {name: ImageColor.getrgb(colour(index)) for index, name in enumerate(cover)}
    shown = sorted(filter(cover.get, cover), key=lambda name: -cover[name])[:_MOST_IN_LEGEND]
    columns = max(1, picture.width // 320)
    page = Image.new(
        "RGB",
        (max(picture.width, 320), picture.height + 12 + 30 * -(-len(shown) // columns)),
        "white",
    )
    page.paste(picture)
    pen, font = ImageDraw.Draw(page, "RGBA"), ImageFont.load_default(18)
    for box, labels in cells:
        left, top, right, bottom = (round(scale * edge) for edge in box)
        for place, label in enumerate(labels):  # Several labels share their cell in stripes.
            start, end = (left + (right - left) * n // len(labels) for n in (place, place + 1))
            pen.rectangle(
                (start, top, max(start, end - 1), max(top, bottom - 1)), (*tones[label], 105)
            )
    for place, name in enumerate(shown):
        x, y = 10 + 320 * (place % columns), picture.height + 10 + 30 * (place // columns)
        pen.rectangle((x, y, x + 20, y + 20), tones[name])
        pen.text((x + 28, y), f"{' '.join(name.split())[:24]} {cover[name]:.1%}", "black", font)
    return page


def geojson_point(row: dict[str, Any]) -> dict[str, Any]:
    """A photo without a position keeps its row in the table, with no geometry (RFC 7946)."""
    position = [row["longitude"], row["latitude"]]
    geometry = None if None in position else {"type": "Point", "coordinates": position}
    return {"type": "Feature", "geometry": geometry, "properties": row}
