"""A picture on each line, and then its boxes as left,top,right,bottom,class: keras-yolo's form."""

import re
from dataclasses import replace

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures
from sortal.core.data.annotations.sheets import Sheet, box_region, labels_of, lines_of, numbers
from sortal.core.data.class_names import listed_names, naming_files
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree

_LINE = re.compile(r"(?P<path>.+?\.\w{3,4})(?P<boxes>(\s+(-?[\d.]+,){4}\d+)*)")
_TRIED_LINES = 40


def read(tree: Tree, options: DataOptions) -> Reading | None:
    texts = tree.indexes(".txt") if tree.given or tree.all_pictures else []
    lists = {entry: lines for entry in texts if _holds_boxes(lines := lines_of(entry))}
    if not lists:
        return None
    export, pictures = Export("lists of boxes", lists_pictures=True), Pictures(tree)
    others = naming_files(tree)
    for entry, lines in lists.items():
        rows = [_LINE.fullmatch(line) for line in lines]
        boxes = [[box.split(",") for box in row["boxes"].split()] if row else [] for row in rows]
        classes = list({box[4] for own in boxes for box in own})
        beside = sorted(others, key=lambda other: other.parts[:-1] != entry.parts[:-1])
        source, names = listed_names(beside, classes, first=0)
        export.used |= {source: "class names"} if source else {}
        for line, row, own in zip(lines, rows, boxes, strict=True):
            path = row["path"] if row else line.split()[0]
            sheet = Sheet(entry, path, pictures.named(path, entry))
            if not row:
                sheet.faults.append(f"its line of {entry.name} is incomplete or malformed")
            for *bounds, number in own:
                with sheet.reading(f"a box on {path}"):
                    left, top, right, bottom = numbers(bounds)
                    labels = labels_of(names.get(number, number))
                    sheet.regions.append(box_region(labels, (left, top, right, bottom)))
            export.sheets.append(sheet)
    reading = gather(export, tree, options)
    return reading and replace(reading, replaces=(*reading.replaces, "lists"))


def _holds_boxes(lines: list[str]) -> bool:
    tried = [found for line in lines[:_TRIED_LINES] if (found := _LINE.fullmatch(line))]
    return any(found["boxes"] for found in tried)
