"""Pascal VOC: an XML file per picture, and perhaps lists of the parts in ImageSets/."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures, stem_of
from sortal.core.data.annotations.sheets import (
    Sheet,
    box_region,
    drawn_region,
    frame_of,
    labels_of,
    lines_of,
    mentions,
    numbers,
    paired,
    rotated,
    sampled,
    xml_of,
)
from sortal.core.data.dataset import Part
from sortal.core.data.drawings import Region, bounds_of, corners
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import PICTURE_SUFFIXES
from sortal.core.data.tree import Tree
from sortal.core.errors import UnreadableError

_LISTS: dict[str, Part] = {
    "trainval": "train",
    "test": "test",
    "val": "val",
    "valid": "val",
    "train": "train",
}
"""Of lists that name the same picture, the later one wins."""


def read(tree: Tree, options: DataOptions) -> Reading | None:
    entries = tree.with_suffix(".xml")
    if not any(mentions(entry, "<annotation", "<object>") for entry in sampled(entries)):
        return None
    export, pictures = Export("Pascal VOC annotations"), Pictures(tree)
    stems = {stem_of(entry.parts[-1]) for entry in entries}
    parts = _image_sets(tree, stems, export)
    for entry in entries:
        # Files get renamed in pairs, and the name inside stays behind.
        sheet = Sheet(entry, entry.parts[-1].rpartition(".")[0], pictures.beside(entry))
        try:
            root = xml_of(entry)
        except UnreadableError as error:
            export.left_out[entry.name] = str(error)
            if sheet.picture:
                export.sheets.append(replace(sheet, faults=[f"{entry.name}: {error}"]))
            continue
        if root.tag != "annotation":
            continue
        if name := (root.findtext("filename") or "").strip():
            sheet.named = name
            if not sheet.picture and stem_of(name) not in stems:
                sheet.picture = pictures.named(name, entry)
        sheet.frame = frame_of(root.findtext("size/width"), root.findtext("size/height"))
        stem = stem_of(entry.parts[-1])
        homes = (entry.parts[:depth] for depth in range(len(entry.parts) - 1, -1, -1))
        sheet.part = next((parts[home, stem] for home in homes if (home, stem) in parts), "")
        for number, thing in enumerate(root.iterfind("object"), 1):
            with sheet.reading(f"object {number}"):
                sheet.regions.append(_region(thing))
        export.sheets.append(sheet)
    return gather(export, tree, options)


def _region(thing: Element) -> Region:
    def values(box: str, names: str) -> list[float]:
        found = thing.find(box)
        texts = [found.findtext(name, "") if found is not None else "" for name in names.split()]
        return numbers(text.replace(",", ".") for text in texts)

    labels, outline = labels_of(thing.findtext("name")), thing.find("polygon")
    if outline is not None and len(outline):  # As <x1><y1><x2>, or as <pt><x><y>.
        flat = (one.text for one in outline.iter() if one.tag.rstrip("0123456789") in ("x", "y"))
        return drawn_region(labels, "outline", paired(flat))
    if thing.find("robndbox") is not None:
        x, y, width, height, angle = values("robndbox", "cx cy w h angle")
        level = corners((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        return drawn_region(labels, "box", rotated(level, (x, y), angle))
    return box_region(labels, bounds_of(paired(values("bndbox", "xmin ymin xmax ymax"))))


def _image_sets(
    tree: Tree, stems: set[str], export: Export
) -> dict[tuple[tuple[str, ...], str], Part]:
    """Each picture's part, by the folder that holds ImageSets/ and by the picture's stem."""
    lists: dict[tuple[str, ...], list[FileEntry]] = {}
    for entry in tree.with_suffix(".txt"):
        folders = [name.casefold() for name in entry.parts[:-1]]
        if "imagesets" in folders:
            export.left_out[entry.name] = "it lists pictures for one class, or for another task"
        if stem_of(entry.parts[-1]) in _LISTS:
            home = folders.index("imagesets") if "imagesets" in folders else len(folders)
            lists.setdefault(entry.parts[:home], []).append(entry)
    parts = {}
    for home_folder, entries in lists.items():
        main = [entry for entry in entries if "main" in map(str.casefold, entry.parts[-2:-1])]
        for entry in sorted(main or entries, key=lambda e: [*_LISTS].index(stem_of(e.parts[-1]))):
            for name in (line.replace("\\", "/").rpartition("/")[2] for line in lines_of(entry)):
                has_suffix = name.lower().endswith((*PICTURE_SUFFIXES, ".xml"))
                if (stem := stem_of(name if has_suffix else f"{name}.xml")) in stems:
                    parts[home_folder, stem] = _LISTS[stem_of(entry.parts[-1])]
                    export.left_out.pop(entry.name, None)
                    export.used[entry.name] = "split"
    return parts
