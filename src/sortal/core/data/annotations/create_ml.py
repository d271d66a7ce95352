"""Create ML: a JSON list of pictures, each with boxes given by their middle and size."""

from typing import Any

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures
from sortal.core.data.annotations.sheets import (
    MALFORMED,
    Sheet,
    box_region,
    json_of,
    labels_of,
    mentions,
    numbers,
    sampled,
)
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import UnreadableError


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = tree.with_suffix(".json")
    if not any(mentions(e, '"coordinates"', '"label"', '"annotation') for e in sampled(entries)):
        return None
    export, pictures = Export("Create ML annotations"), Pictures(tree)
    for entry in entries:
        try:
            sheets = [_sheet(record, entry, pictures) for record in json_of(entry)]
        except UnreadableError as error:
            export.left_out[entry.name] = str(error)
        except MALFORMED:  # JSON of another kind.
            continue
        else:
            export.sheets += sheets
            export.lists_pictures |= len(sheets) > 1  # labelImg writes a file per picture.
    return gather(export, tree, options)


def _sheet(record: Any, entry: FileEntry, pictures: Pictures) -> Sheet:
    name = record.get("image") or record["imagefilename"]
    sheet = Sheet(entry, name, pictures.named(name, entry))
    for thing in record.get("annotations", record.get("annotation")):
        with sheet.reading(f"a box on {name}"):
            box = thing["coordinates"]
            x, y, width, height = numbers(box[key] for key in ("x", "y", "width", "height"))
            bounds = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            sheet.regions.append(box_region(labels_of(thing["label"]), bounds))
    return sheet
