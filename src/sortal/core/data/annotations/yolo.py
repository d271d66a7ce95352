"""YOLO: a text file per picture, with a line for each box, oriented box or polygon."""

import re
from dataclasses import dataclass
from typing import Any

from sortal.core.data.annotations.gathering import Export, gather
from sortal.core.data.annotations.matching import Pictures, stem_of
from sortal.core.data.annotations.sheets import (
    MALFORMED,
    Sheet,
    box_region,
    drawn_region,
    labels_of,
    lines_of,
    numbers,
    paired,
    sampled,
    text_of,
)
from sortal.core.data.dataset import Part
from sortal.core.data.drawings import Region
from sortal.core.data.labels import part_named
from sortal.core.data.layouts import Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError

_YAML = (".yaml", ".yml")
_NAME_FILES = re.compile(r".*\.(names|labels)|_?(predefined_)?(classes|labels)\.txt", re.IGNORECASE)
_SHARES = re.compile(r"\d+(\.0*)?(\s+-?([0-2]?\.\d+|[0-2]\.?|[\d.]+e[-+]?\d+)){4,}", re.IGNORECASE)
_CORNERS = re.compile(r"((?:-?[\d.]+\s+){8})([^\W\d].*?)\s+\d")
"""DOTA's line, which YOLOv5 uses for oriented boxes: corners in pixels, a name, a difficulty."""


@dataclass(frozen=True)
class _Legend:
    """A file that names the classes."""

    entry: FileEntry
    names: dict[int, str]
    settings: dict[str, Any]


def read(tree: Tree, options: DataOptions) -> Reading | None:
    if tree.given and tree.given.suffix not in (*_YAML, ".names", ".data"):
        return None
    texts = [entry for entry in tree.files if entry.suffix == ".txt"]
    pictures = Pictures(tree) if texts and tree.all_pictures else None
    matches = {entry.name: pictures.beside(entry) for entry in texts} if pictures else {}
    if not pictures or not _are_yolo([entry for entry in texts if matches[entry.name]]):
        if tree.given and tree.given.suffix in _YAML and _legend(tree.given):
            raise SortalError(
                f"{tree.given.name} names YOLO classes, but its folder holds no labelled pictures. "
                "Put it in the folder that holds images/ and labels/, and give that folder."
            )
        return None

    export = Export("YOLO annotations")
    legends = _legends(tree, export)
    homes = {entry.parts[:-1] for entry in texts if matches[entry.name]}
    nearest = {home: _nearest(legends, home) for home in homes}
    others = [e for e in texts if not matches[e.name] and not _NAME_FILES.fullmatch(e.parts[-1])]
    lists = [entry for entry in others if not _are_yolo([entry]) and _is_list(entry)]
    parts = _listed_parts(lists, pictures, export)
    strays = {entry.name for entry in others if entry.parts[:-1] in homes} - export.used.keys()
    for entry in texts:
        if (picture := matches[entry.name]) or entry.name in strays:
            legend = nearest[entry.parts[:-1]]
            sheet = Sheet(entry, picture.name if picture else stem_of(entry.parts[-1]), picture)
            if picture:
                sheet.part = parts.get(picture.name) or _declared_part(picture, legend)
                _fill(sheet, legend)
            export.sheets.append(sheet)
    export.used |= {one.entry.name: "class names" for one in nearest.values() if one}
    for one in legends:
        if one.entry.name not in export.used:
            export.left_out[one.entry.name] = "another file names the classes"
    if not legends and any(sheet.is_relative for sheet in export.sheets):
        export.notes.append("No data.yaml or classes.txt names the classes, so they are numbers.")
    return gather(export, tree, options)


def _are_yolo(entries: list[FileEntry]) -> bool:
    """Captions and transcripts lie beside pictures too."""
    lines = [line for entry in sampled(entries) for line in lines_of(entry)[:4]]
    lines = lines or [line for entry in entries for line in lines_of(entry)[:1]]
    fitting = sum(bool(_SHARES.fullmatch(line) or _CORNERS.fullmatch(line)) for line in lines)
    return 3 * fitting > len(lines)


def _fill(sheet: Sheet, legend: _Legend | None) -> None:
    for number, line in sheet.numbered_lines():
        if not line.startswith(("#", "imagesource:", "gsd:")):
            with sheet.reading(f"line {number}"):
                if found := _CORNERS.fullmatch(line):
                    region = drawn_region(labels_of(found[2]), "box", paired(found[1].split()))
                else:
                    region, sheet.is_relative = _region(line, legend), True
                sheet.regions.append(region)


def _region(line: str, legend: _Legend | None) -> Region:
    number, *values = numbers(line.split())
    if number < 0 or not number.is_integer():
        raise UnreadableError(f"{number:g} is no class number")
    if legend and number not in legend.names:
        raise UnreadableError(f"{legend.entry.name} has no name for class {number:g}")
    labels = labels_of(legend.names[int(number)] if legend else int(number))
    if len(values) < 6 or (legend and "kpt_shape" in legend.settings):
        x, y, width, height = values[:4]  # A confidence or key points may follow.
        return box_region(labels, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return drawn_region(labels, "outline", paired(values[: len(values) // 2 * 2]))


def _legends(tree: Tree, export: Export) -> list[_Legend]:
    found = []
    for entry in tree.files:
        if entry.suffix in _YAML or _NAME_FILES.fullmatch(entry.parts[-1]):
            if legend := _legend(entry):
                found.append(legend)
            else:
                export.left_out[entry.name] = "no class names could be read from it"
    return [one for one in found if tree.given and one.entry.name == tree.given.name] or found


def _legend(entry: FileEntry) -> _Legend | None:
    if entry.suffix not in _YAML:
        return _Legend(entry, dict(enumerate(lines)), {}) if (lines := lines_of(entry)) else None
    import yaml

    try:  # This loader builds only text, lists and dictionaries, so a class `no` stays a word.
        settings = yaml.load(text_of(entry), yaml.BaseLoader)
        given = settings["names"]
        pairs = enumerate(given) if isinstance(given, list) else given.items()
        names = {int(number): name for number, name in pairs if isinstance(name, str)}
    except (yaml.YAMLError, UnreadableError, RecursionError, *MALFORMED):
        return None
    return _Legend(entry, names, settings) if names else None


def _nearest(legends: list[_Legend], home: tuple[str, ...]) -> _Legend | None:
    """Downloads that lie side by side each number their classes in their own way."""

    def nearness(legend: _Legend) -> tuple[int, bool, bool]:
        folder = legend.entry.parts[:-1]
        depth = len(folder) if home[: len(folder)] == folder else -1
        return depth, bool(legend.settings), legend.entry.parts[-1].startswith("data")

    return max(legends, key=nearness, default=None)


def _is_list(entry: FileEntry) -> bool:
    return bool(part_named(stem_of(entry.parts[-1])))


def _listed_parts(lists: list[FileEntry], pictures: Pictures, export: Export) -> dict[str, Part]:
    """Darknet's train.txt and valid.txt. A picture that is in both was trained on."""
    parts: dict[str, Part] = {}
    for entry in lists:
        part = part_named(stem_of(entry.parts[-1]))
        for line in lines_of(entry):
            if picture := pictures.named(line, entry):
                export.used[entry.name] = "split"
                if parts.get(picture.name) != "train":
                    parts[picture.name] = part
    return parts


def _declared_part(picture: FileEntry, legend: _Legend | None) -> Part:
    """By the folders that data.yaml gives, whatever they are called."""
    parts: tuple[Part, ...] = ("train", "val", "test")
    fitting = []
    for part in parts:
        given = legend.settings.get(part) if legend else None
        for path in given if isinstance(given, list) else [given]:
            folder = path.replace("\\", "/").strip("./") if isinstance(path, str) else ""
            if folder and f"/{folder}/" in f"/{picture.name}":
                fitting.append(part)
    return fitting[0] if len(fitting) == 1 else ""
