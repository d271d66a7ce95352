"""Masks, which say where a picture was edited. They are never pictures or classes themselves."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.listing import FileEntry
from sortal.core.data.mask_runs import decode_mask
from sortal.core.data.pictures import decode_picture, full_samples
from sortal.core.data.sources import Source, read_content
from sortal.core.errors import SortalError, UnreadableError, count

MASK_NAMES = ("mask", "masks", "maskpath", "maskfile", "groundtruth", "gt")

_WORD = r"(edge)?masks?|gts?|ground[ _-]?truths?"
_FOLDER = re.compile(rf"(^|[^a-z])({_WORD})($|[^a-z])", re.IGNORECASE)
_PLAIN_FOLDER = re.compile(r"masks|gt|ground[ _-]?truth", re.IGNORECASE)
_ENDING = re.compile(rf"[._ -]({_WORD})(_\d)?$", re.IGNORECASE)
_MOST_MASK_VALUES = 32
_UNEDITED = {"original", "originals", "authentic", "pristine"}


def names_masks(folder: str) -> bool:
    return bool(_FOLDER.search(folder))


def part_masks(entries: list[FileEntry]) -> tuple[list[FileEntry], list[FileEntry]]:
    """The pictures and the masks. A class may be called mask, so the content must agree."""
    named: dict[tuple[tuple[str, ...], bool], list[FileEntry]] = defaultdict(list)
    others = []
    photos = {e.name.rpartition(".")[0] for e in entries if e.suffix in (".jpg", ".jpeg")}
    for entry in entries:
        is_twin = entry.suffix == ".png" and entry.name.rpartition(".")[0] in photos
        has_ending = is_twin or bool(_ENDING.search(_stem(entry.name)))
        if has_ending or any(map(_FOLDER.search, entry.parts[:-1])):
            named[entry.parts[:-1], has_ending].append(entry)
        else:
            others.append(entry)
    if named and others and _are_flat(others):  # Among drawings, only the plainest names count.
        named = {
            (folders, has_ending): alike
            for (folders, has_ending), alike in named.items()
            if has_ending or any(map(_PLAIN_FOLDER.fullmatch, folders))
        }
    masks = [entry for alike in named.values() if _are_flat(alike) for entry in alike]
    names = {entry.name for entry in masks}
    pictures = [entry for entry in entries if entry.name not in names]
    return (pictures, masks) if pictures else (entries, [])


def _are_flat(entries: list[FileEntry]) -> bool:
    return bool(np.mean([_is_flat(one.source) for one in entries[:: len(entries) // 5 + 1]]) > 0.5)


def _is_flat(source: Source) -> bool:
    """Whether it is drawn in a few even colours."""
    try:
        content = read_content(source)
        picture = decode_picture(content)
        if picture.span:  # On the scale of its type, a thermal frame is all one tone.
            return len(np.unique(full_samples(content))) <= _MOST_MASK_VALUES
    except UnreadableError:
        return False
    image = Image.fromarray(picture.pixels)
    small = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST)).reshape(-1, 3)
    counts = np.unique(small // 4, axis=0, return_counts=True)[1]
    return bool(np.sort(counts)[-4:].sum() > 0.85 * len(small))


def _stem(name: str) -> str:
    return posixpath.splitext(name.rpartition("/")[2])[0].casefold()


def with_masks(
    dataset: Dataset, masks: list[FileEntry], stem: Callable[[str], str] = _stem
) -> Dataset:
    """Give each mask to the picture of its name; among several, to the nearest in the tree."""
    if not masks or any(one.mask for one in dataset.examples):
        return dataset
    rows = defaultdict(list)
    for row, name in enumerate(dataset.names):
        rows[stem(name)].append(row)
    examples, unmatched = list(dataset.examples), 0
    for mask in sorted(masks, key=lambda mask: len(mask.name)):  # masks/ before masks_edge/.
        named = rows.get(stem(mask.name)) or rows.get(_ENDING.sub("", stem(mask.name)), [])
        nearness = [_nearness(mask.name, dataset.names[row]) for row in named]
        if nearness and nearness.count(max(nearness)) == 1:
            row = named[nearness.index(max(nearness))]
            if examples[row].mask is None:
                examples[row] = replace(examples[row], mask=mask.source)
        else:
            unmatched += 1
    note = f"Took {count(len(masks), 'file')} for masks, not pictures."
    if unmatched:
        note += f" {unmatched:,} match no single picture by name; a table's mask column can say."
    return replace(dataset, examples=examples, notes=(*dataset.notes, note))


def _nearness(mask: str, picture: str) -> tuple[int, bool]:
    """The words that their folders share; and an original has no edit to mark."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", name.rpartition("/")[0].casefold()))

    return len(words(mask) & words(picture)), not words(picture) & _UNEDITED


def read_mask(example: Example, shape: tuple[int, int]) -> np.ndarray:
    """Booleans of this height and width, true where the mask has its brighter tone."""
    assert example.mask is not None
    try:
        mask = decode_mask(read_content(example.mask))
    except UnreadableError as error:
        raise SortalError(f"Cannot read the mask of {example.name}: {error}.") from error
    levels = mask.tones()
    low, high = int(levels.min()), int(levels.max())
    # Masks hold 0 and 255, 0 and 1, or two colours; one that is all one tone is all or nothing.
    marked = mask.painted(levels > ((low + high) / 2 if high > low else 127))
    resized = Image.fromarray(marked * np.uint8(255)).resize(shape[::-1], Image.Resampling.BOX)
    return np.asarray(resized) > 127
