"""LabelMe: a JSON file per picture, with shapes, flags and perhaps the picture itself."""

import math
from base64 import b64decode
from dataclasses import replace
from typing import Any

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures, stem_of
from sortal.core.data.annotations.sheets import (
    MALFORMED,
    Sheet,
    box_region,
    drawn_region,
    ellipse,
    frame_of,
    json_of,
    labels_of,
    mentions,
    paired,
    sampled,
)
from sortal.core.data.drawings import PngMask, Region, Shape, Stencil, bounds_of
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import UnreadableError

_KINDS: dict[str, Shape] = {
    "polygon": "outline",
    "oriented_rectangle": "box",
    "rotation": "box",
    "line": "line",
    "linestrip": "line",
    "point": "point",
    "points": "point",
}
_IGNORED = "__ignore__"
"""LabelMe's own name for what must not be learnt."""


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = tree.with_suffix(".json")
    if not any(mentions(entry, '"shapes"', '"imagePath"') for entry in sampled(entries)):
        return None
    export, pictures = Export("LabelMe annotations"), Pictures(tree)
    stems = {stem_of(entry.parts[-1]) for entry in entries}
    for entry in entries:
        sheet = Sheet(entry, entry.parts[-1].rpartition(".")[0], pictures.beside(entry))
        try:
            document = json_of(entry)
        except UnreadableError as error:
            export.left_out[entry.name] = str(error)
            if sheet.picture:
                export.sheets.append(replace(sheet, faults=[f"{entry.name}: {error}"]))
            continue
        if isinstance(document, dict) and "shapes" in document:
            sheet.named = str(document.get("imagePath") or sheet.named)
            # Files get renamed in pairs, and the name inside stays behind.
            if not sheet.picture and stem_of(sheet.named) not in stems:
                sheet.picture = pictures.named(sheet.named, entry)
            sheet.picture = sheet.picture or _embedded(entry, document)
            _fill(sheet, document)
            export.sheets.append(sheet)
    return gather(export, tree, options)


def _embedded(entry: FileEntry, document: dict[str, Any]) -> FileEntry | None:
    try:
        return FileEntry(entry.parts, b64decode(document["imageData"]))
    except MALFORMED:
        return None


def _fill(sheet: Sheet, document: dict[str, Any]) -> None:
    sheet.frame = frame_of(document.get("imageWidth"), document.get("imageHeight"))
    with sheet.reading("the list of flags"):
        flags = document.get("flags") or {}
        if ticked := labels_of(*(name for name, on in flags.items() if on and name != _IGNORED)):
            sheet.answers["flags"] = ticked
    with sheet.reading("the list of shapes"):
        for number, shape in enumerate(document["shapes"] or (), 1):
            with sheet.reading(f"shape {number}"):
                sheet.regions.append(_region(shape))


def _region(shape: dict[str, Any]) -> Region:
    labels = () if shape["label"] == _IGNORED else labels_of(shape["label"])
    points = paired(value for x, y in shape["points"] for value in (x, y))
    kind = shape.get("shape_type") or "polygon"
    if kind == "rectangle":
        return box_region(labels, bounds_of(points))
    if kind == "circle":
        middle, edge = points
        radius = math.dist(middle, edge)
        return drawn_region(labels, "outline", ellipse(middle, radius, radius))
    if kind == "mask":  # Its points are the first pixel and the last.
        left, top, right, bottom = bounds_of(points)
        bounds = left, top, right + 1, bottom + 1
        stencil = Stencil(PngMask(b64decode(shape["mask"])), bounds)
        return Region(labels, "outline", bounds, stencil=stencil)
    if kind not in _KINDS:
        raise UnreadableError(f"shapes of type {kind!r} are not supported")
    if _KINDS[kind] == "point":
        return drawn_region(labels, "point", *((point,) for point in points))
    return drawn_region(labels, _KINDS[kind], points)
