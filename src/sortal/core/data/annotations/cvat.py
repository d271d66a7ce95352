"""CVAT for images: one XML file, with the shapes and tags of every picture."""

import math
import re
from xml.etree.ElementTree import Element

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures
from sortal.core.data.annotations.sheets import (
    Sheet,
    drawn_region,
    ellipse,
    frame_of,
    labels_of,
    mentions,
    numbers,
    paired,
    rotated,
    xml_of,
)
from sortal.core.data.drawings import Region, Shape, corners
from sortal.core.data.labels import part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError

_OF_POINTS: dict[str, Shape] = {"polygon": "outline", "polyline": "line", "points": "point"}


def read(tree: Tree, options: DataOptions) -> Reading | None:
    export = Export("CVAT annotations", lists_pictures=True)
    entries = [e for e in tree.indexes(".xml") if mentions(e, "<annotations>", "<image ")]
    if not entries:
        return None
    pictures = Pictures(tree)
    for entry in entries:
        try:
            root = xml_of(entry)
        except UnreadableError as error:
            raise SortalError(f"Cannot read {entry.name}: {error}.") from error
        for image in root.iterfind("image"):
            name, part = image.get("name", ""), part_named(image.get("subset", ""))
            # A project's export has a folder for each subset, and names may recur in them.
            picture = pictures.named(f"{image.get('subset', '')}/{name}".lstrip("/"), entry)
            frame = frame_of(image.get("width"), image.get("height"))
            sheet = Sheet(entry, name, picture, part, frame)
            if tags := labels_of(*(tag.get("label") for tag in image.iterfind("tag"))):
                sheet.answers["tags"] = tags
            for shape in (one for one in image if one.tag != "tag"):
                with sheet.reading(f"a {shape.tag} on {name}"):
                    sheet.regions.append(_region(shape))
            export.sheets.append(sheet)
    return gather(export, tree, options)


def _region(shape: Element) -> Region:
    def values(names: str) -> list[float]:
        return numbers(shape.attrib[name] for name in names.split())

    labels, angle = labels_of(shape.get("label")), math.radians(float(shape.get("rotation", 0)))
    if shape.tag in _OF_POINTS:
        points = paired(re.split("[,;]", shape.attrib["points"]))
        return drawn_region(labels, _OF_POINTS[shape.tag], points)
    if shape.tag == "ellipse":
        x, y, across, down = values("cx cy rx ry")
        return drawn_region(
            labels, "outline", rotated(ellipse((x, y), across, down), (x, y), angle)
        )
    if shape.tag != "box":
        raise UnreadableError("such shapes are not read; export as COCO")
    left, top, right, bottom = values("xtl ytl xbr ybr")
    middle = (left + right) / 2, (top + bottom) / 2
    return drawn_region(labels, "box", rotated(corners((left, top, right, bottom)), middle, angle))
