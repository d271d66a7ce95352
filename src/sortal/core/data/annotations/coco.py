"""COCO: one JSON file that lists pictures, categories and annotations."""

from dataclasses import replace
from typing import Any

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures
from sortal.core.data.annotations.sheets import (
    MALFORMED,
    Sheet,
    box_region,
    drawn_region,
    frame_of,
    json_of,
    labels_of,
    mentions,
    numbers,
    paired,
)
from sortal.core.data.drawings import Bounds, Region, RunLengths, Stencil
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import MAX_PIXELS
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = [e for e in tree.indexes(".json") if mentions(e, '"images"', '"file_name"')]
    if not entries:
        return None
    export, pictures = Export("COCO annotations", lists_pictures=True), Pictures(tree)
    for entry in entries:
        if not mentions(entry, '"category_id"') or mentions(entry, '"segments_info"'):
            export.left_out[entry.name] = "it gives no class to a box, an outline or a picture"
            continue
        try:
            export.sheets += _sheets(entry, json_of(entry), pictures, export)
        except (UnreadableError, *MALFORMED) as error:
            cause = (
                error
                if isinstance(error, UnreadableError)
                else "its lists of images, categories and annotations are incomplete"
            )
            raise SortalError(f"Cannot read {entry.name} as COCO: {cause}.") from error
    return gather(export, tree, options)


def _sheets(entry: FileEntry, document: Any, pictures: Pictures, export: Export) -> list[Sheet]:
    """A category that nothing uses, such as the one that Roboflow puts first, is no class."""
    names = {str(one["id"]): one["name"] for one in document["categories"]}
    sheets = {
        str(one["id"]): Sheet(
            entry,
            one["file_name"],
            pictures.named(one["file_name"], entry),
            frame=frame_of(one.get("width"), one.get("height")),
        )
        for one in document["images"]
    }
    if len(sheets) < len(document["images"]):
        raise UnreadableError("several of its images have the same id")
    orphans = 0
    for number, one in enumerate(document["annotations"], 1):
        sheet = sheets.get(str(one.get("image_id"))) if isinstance(one, dict) else None
        if sheet is None:
            orphans += 1
            continue
        with sheet.reading(f"annotation {number}"):
            if (category := str(one["category_id"])) not in names:
                raise UnreadableError(f"there is no category {category}")
            labels = labels_of(names[category])
            if one.get("bbox") or one.get("segmentation"):
                sheet.regions.append(_region(one, labels))
            else:  # Camera-trap sets label the whole picture.
                sheet.answers["category"] = labels_of(*sheet.answers.get("category", ()), *labels)
    if orphans:
        export.notes.append(
            f"Left out {orphans:,} of the annotations in {entry.name}: it lists no such image."
        )
    return list(sheets.values())


def _region(annotation: dict[str, Any], labels: tuple[str, ...]) -> Region:
    bounds, outline = _bounds(annotation.get("bbox")), annotation.get("segmentation") or []
    if isinstance(outline, dict):
        region = _painted(labels, outline, bounds)
    else:
        rings = outline if outline and isinstance(outline[0], list) else [outline]
        if polygons := [paired(ring) for ring in rings if len(ring) >= 6]:
            region = drawn_region(labels, "outline", *polygons)
        elif bounds:
            region = box_region(labels, bounds)
        else:
            raise UnreadableError("its outline has under three corners")
    is_crowd = annotation.get("iscrowd") in (1, "1")
    return replace(region, is_crowd=True) if is_crowd else region


def _bounds(box: Any) -> Bounds | None:
    if not box:
        return None
    left, top, width, height = numbers(box)
    return left, top, left + width, top + height


def _painted(labels: tuple[str, ...], packed: dict[str, Any], bounds: Bounds | None) -> Region:
    height, width = map(int, packed["size"])
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise UnreadableError(f"its mask has {width} x {height} pixels")
    counts = packed["counts"]
    runs = RunLengths(
        counts if isinstance(counts, str) else tuple(map(int, counts)), (width, height)
    )
    bounds = bounds or runs.image().getbbox() or (0, 0, 0, 0)
    return Region(labels, "outline", bounds, stencil=Stencil(runs, (0, 0, width, height)))
