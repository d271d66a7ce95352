"""The layout of pictures beside masks of their classes."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from sortal.core.data.dataset import Legend
from sortal.core.data.folders import merely_store, read_folders
from sortal.core.data.layouts import LAYOUTS, Reading
from sortal.core.data.listing import FileEntry
from sortal.core.data.mask_runs import decode_mask
from sortal.core.data.masks import with_masks
from sortal.core.data.options import DataOptions
from sortal.core.data.sources import read_bytes
from sortal.core.data.tables import TABLE_SUFFIXES, decode_text
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, UnreadableError
from sortal.domains.maps.legends import UNLABELLED, legend_in

PAINTED = "sortal-masks"
"""The folder in which `sortal label` keeps its strokes."""

_WORD = (
    r"masks?|labels?|label(train)?ids|annot(ation)?s?|ann|seg|segmentations?(class)?|semantic"
    r"|trimaps?|targets?|gts?|gtfine|ground[ _-]?truths?"
)
_FOLDER = re.compile(rf"(^|[^a-z])({_WORD}|(train|val|test)annot)($|[^a-z])", re.IGNORECASE)
_MASK_ENDING = re.compile(rf"([._ -]({_WORD}))+$|^({_WORD})[._ -]", re.IGNORECASE)
_PICTURE_ENDING = re.compile(
    r"[._ -](image|img|rgb|sat|leftimg8bit|jpe?g|png|tiff?)$|^(image|img)[._ -]"
)
_NAMES_CLASSES = re.compile(r"class|label|annotation|legend|palette|colou?r|categor|meta|names")
_TEXT_SUFFIXES = ".txt", ".json", ".csv", ".names"
_MOST_LEGEND_BYTES = 100_000


def read(tree: Tree, options: DataOptions) -> Reading | None:
    if tree.given or options.task in ("label", "labels"):
        return None
    if painted := _painted(tree, options):
        return painted
    is_asked = options.task == "pixels" or options.layout == "masks" or options.legend
    if not (masks := _masks(tree) or (_unnamed_masks(tree) if is_asked else [])):
        return None
    names = {entry.name for entry in masks}
    pictures = [entry for entry in tree.pictures if entry.name not in names]
    if not pictures:
        return None
    dataset = read_folders(pictures, tree.title, has_pattern=options.pattern is not None)
    if not (is_asked or merely_store(dataset.classes)):
        return None  # Class folders, whose masks say where a picture was edited.
    if not (is_asked or merely_store([*dataset.classes, "images"])) and _are_drawn(pictures):
        return None  # Among drawings, a class may be called mask or label.
    bare = replace(dataset, examples=[replace(one, labels=()) for one in dataset.examples])
    matched = with_masks(bare, masks, _stem)
    if all(one.mask is None for one in matched.examples):
        return None
    legend, used = legend_of(tree)
    dataset = replace(bare, examples=matched.examples, layout="pictures with masks", legend=legend)
    drawn = [name for name, place in LAYOUTS.items() if ".annotations." in place and is_asked]
    # A file of names may begin with numbers that are also the names of pictures.
    is_only_index = used and all(
        one.name in used for one in tree.indexes(*_TEXT_SUFFIXES, *TABLE_SUFFIXES)
    )
    return Reading(
        dataset,
        used,
        unnamed="a mask for no picture, or for several",
        replaces=("folders", *drawn, *(("table", "lists") if is_only_index else ())),
    )


def _painted(tree: Tree, options: DataOptions) -> Reading | None:
    """Strokes have classes of their own, so other masks and labels are left out beside them."""
    own = {entry.name: entry for entry in tree.everything if entry.parts[0] == PAINTED}
    if (names := own.get(f"{PAINTED}/classes.txt")) is None or not tree.pictures:
        return None
    lines = decode_text(read_bytes(names.source), names.name).splitlines()
    legend = tuple((name or UNLABELLED[0], str(value)) for value, name in enumerate(lines))
    dataset = read_folders(tree.pictures, tree.title, has_pattern=options.pattern is not None)
    examples, used = [], {names.name: "class names"}
    for one in dataset.examples:
        mask = own.get(f"{PAINTED}/{PurePosixPath(one.name).with_suffix('.png')}")
        examples.append(replace(one, labels=(), mask=mask.source if mask else None))
        used |= {mask.name: "mask"} if mask else {}
    if len(used) == 1:
        return None
    layout = "pictures with painted strokes"
    dataset = replace(dataset, examples=examples, layout=layout, legend=legend)
    cause = "the painted strokes are learnt; for a label per picture, give --task label"
    others = tuple(name for name in LAYOUTS if name != "masks")
    tables = [entry.name for entry in tree.with_suffix(*TABLE_SUFFIXES)]
    return Reading(dataset, used, dict.fromkeys(tables, cause), replaces=others)


def _stem(name: str) -> str:
    """What a picture and its mask share: 7 for 7_image.jpg and 7_annotation.png."""
    stem = PurePosixPath(name).stem.casefold()
    return _PICTURE_ENDING.sub("", _MASK_ENDING.sub("", stem)) or stem


def _masks(tree: Tree) -> list[FileEntry]:
    named = defaultdict(list)
    for entry in tree.pictures:
        has_ending = bool(_MASK_ENDING.search(PurePosixPath(entry.name).stem))
        if has_ending or any(map(_FOLDER.search, entry.parts[:-1])):
            named[entry.parts[:-1], has_ending].append(entry)
    found = [entry for alike in named.values() if _are_drawn(alike) for entry in alike]
    return [*tree.masks, *found]


def _unnamed_masks(tree: Tree) -> list[FileEntry]:
    """Folders of any name, whose files are drawn and have the names of pictures elsewhere."""
    folders = defaultdict(list)
    for entry in tree.pictures:
        folders[entry.parts[:-1]].append(entry)
    stems = Counter(_stem(entry.name) for entry in tree.pictures)
    return [
        entry
        for alike in folders.values()
        if np.mean([stems[_stem(one.name)] > 1 for one in alike]) > 0.5 and _are_drawn(alike)
        for entry in alike
    ]


def _are_drawn(entries: list[FileEntry]) -> bool:
    """Whether most have areas of one exact value, which photos do not."""

    def is_drawn(entry: FileEntry) -> bool:
        with suppress(UnreadableError):
            mask = decode_mask(read_bytes(entry.source))
            return bool(mask.lengths.mean() > 4 or mask.cores.sum() > 0.2 * mask.lengths.sum())
        return False

    return bool(np.mean([is_drawn(one) for one in entries[:: len(entries) // 3 + 1]]) > 0.5)


def legend_of(tree: Tree) -> tuple[Legend, dict[str, str]]:
    """The first that a file gives, and what that file serves as."""
    stems = {_stem(entry.name) for entry in tree.pictures}
    texts = tree.indexes(*_TEXT_SUFFIXES)
    for entry in sorted(texts, key=lambda one: len(one.parts)):
        if _NAMES_CLASSES.search(entry.parts[-1].lower()):
            with suppress(SortalError, UnreadableError):
                content = read_bytes(entry.source)
                is_short = len(content) < _MOST_LEGEND_BYTES
                legend = legend_in(decode_text(content, entry.name)) if is_short else ()
                if legend and not any(_stem(name.split(",")[0]) in stems for name, _ in legend):
                    return legend, {entry.name: "class names"}
    return (), {}
