"""KITTI: a text file per picture, with a class, a box in pixels and a pose on each line."""

import re
from dataclasses import replace

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures
from sortal.core.data.annotations.sheets import (
    Sheet,
    box_region,
    labels_of,
    lines_of,
    numbers,
    sampled,
)
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree

_LINE = re.compile(r"[^\W\d]\S*(\s+-?[\d.]+){14,15}")


def read(tree: Tree, options: DataOptions) -> Reading | None:
    texts = [] if tree.given or not tree.all_pictures else tree.with_suffix(".txt")
    homes = {
        entry.parts[:-1]
        for entry in sampled(texts)
        if any(map(_LINE.fullmatch, lines_of(entry)[:1]))
    }
    if not homes:
        return None
    export, pictures = Export("KITTI annotations"), Pictures(tree)
    # Calibrations have the same file names, in a folder of another name.
    folder_names = {home[-1:] for home in homes}
    for entry in (one for one in texts if one.parts[-2:-1] in folder_names):
        sheet = Sheet(entry, entry.parts[-1].rpartition(".")[0], pictures.beside(entry))
        for number, line in sheet.numbered_lines():
            with sheet.reading(f"line {number}"):
                name, *values = line.split()
                left, top, right, bottom = numbers(values[3:7])
                region = box_region(labels_of(name), (left, top, right, bottom))
                # It marks where things were too many or too far to label.
                is_crowd = name.casefold() == "dontcare"
                sheet.regions.append(
                    replace(region, labels=(), is_crowd=True) if is_crowd else region
                )
        export.sheets.append(sheet)
    return gather(export, tree, options) if any(one.picture for one in export.sheets) else None
