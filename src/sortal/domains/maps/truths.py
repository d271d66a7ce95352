"""From masks or drawn shapes to a Dataset in which every pixel has a class."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sortal.core.data.dataset import Dataset, Example, Legend, natural_order
from sortal.core.data.drawings import Bounds, Drawing, Size
from sortal.core.data.mask_runs import CLEAR, MaskRuns, decode_mask
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import orientation, picture_content, picture_header
from sortal.core.data.samples import turned
from sortal.core.data.sources import Source, Unavailable, digest, read_content
from sortal.core.errors import SortalError, UnreadableError, count, some
from sortal.core.features.cache import Cache
from sortal.core.workers import parallel_map, progress
from sortal.domains.maps.legends import UNLABELLED, parse_legend
from sortal.domains.maps.marks import BACKGROUND, Census, Key, find_key, is_drowned, mark_of
from sortal.domains.maps.rasters import NO_CLASS, ArrayTruth, Truth

_RUNS_VERSION = b"1"
_SHAPE_TOLERANCE = 0.03
_MOST_KEPT_BYTES = 2**26
_NEGLIGIBLE = 0.01


@dataclass
class MaskTruth(Truth):
    """A mask file, which is decoded anew for each use unless its runs are kept."""

    source: Source
    size: Size
    turn: int
    """The picture's EXIF orientation, for a mask that lies as the picture is stored."""
    kept: bytes | None
    key: Key

    def runs(self) -> MaskRuns:
        return (
            MaskRuns.from_bytes(self.kept) if self.kept else decode_mask(read_content(self.source))
        )

    def counts(self, classes: int) -> np.ndarray:
        mask = self.runs()
        counts = np.bincount(self.key.of_runs(mask), mask.lengths, classes)[:classes]
        return counts * (self.size[0] * self.size[1] / mask.lengths.sum())

    def opened(self) -> Truth:
        mask = self.runs()
        return ArrayTruth(turned(mask.painted(self.key.of_runs(mask)), self.turn), self.size)

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        return self.opened().read(box, size)


@dataclass
class DrawnTruth(Truth):
    """Later shapes lie over earlier ones. All else is the first class."""

    drawing: Drawing
    classes: tuple[str, ...]

    def __post_init__(self) -> None:
        self.size = self.drawing.size

    def opened(self) -> Truth:
        values = np.full(self.size[::-1], 0 if self.drawing.is_complete else NO_CLASS, np.uint8)
        for region in self.drawing.regions:
            name = next((name for name in region.labels if name in self.classes), None)
            values[region.pixels(self.size)] = self.classes.index(name) if name else NO_CLASS
        return ArrayTruth(values)

    def read(self, box: Bounds, size: Size) -> np.ndarray:
        return self.opened().read(box, size)


def as_pixels(dataset: Dataset, options: DataOptions, learnt: Legend = ()) -> Dataset:
    """`learnt` is a model's legend, which names the marks unless the user or the data does."""
    if dataset.pixel_classes:
        return _with_learnt_names(dataset, learnt)
    if any(one.mask is not None for one in dataset.examples):
        return _from_masks(dataset, options, learnt)
    if options.legend:
        raise SortalError(f"--legend names the values of masks, and {dataset.title} has no masks.")
    if dataset.drawings:
        return _from_drawings(dataset, options.outside)
    raise SortalError(
        f"A class for each pixel needs masks or drawn outlines, and {dataset.title} has none. Put "
        "the pictures in images/ and masks of the same names in masks/, or paint some with "
        "`sortal label DATA --task pixels`."
    )


def _with_learnt_names(dataset: Dataset, learnt: Legend) -> Dataset:
    """For classes that are still called by their marks."""
    names = {mark: name for name, mark in learnt if (mark, mark) in dataset.legend}
    if not names:
        return dataset
    classes = tuple(names.get(name, name) for name in dataset.pixel_classes)
    examples = [
        replace(one, labels=tuple(names.get(name, name) for name in one.labels))
        for one in dataset.examples
    ]
    return replace(dataset, examples=examples, pixel_classes=classes)


def _from_drawings(dataset: Dataset, outside: str | None) -> Dataset:
    drawn = {name for one in dataset.drawings for region in one.regions for name in region.labels}
    rest = outside or BACKGROUND
    own = next((name for name in drawn if name.strip("_").casefold() == rest.casefold()), rest)
    classes = own, *natural_order(n for n in drawn - {own} if n.casefold() not in UNLABELLED)
    if len(classes) >= NO_CLASS:
        raise SortalError(f"There are {len(classes)} classes, and a map takes {NO_CLASS - 1}.")
    columns = {one.place.file: one.columns for one in dataset.examples}
    examples = []
    for one in dataset.drawings:
        named = {name for region in one.regions for name in region.labels}
        labels = tuple(n for n in classes if n in named or (n == own and one.is_complete))
        truth = DrawnTruth(one, classes)
        if labels:
            examples.append(
                Example(one.name, one.source, labels, one.part, columns.get(one.name, {}), truth)
            )
    notes = [note for note in dataset.notes if note not in dataset.crop_notes]
    if boxes := sum(region.kind == "box" for one in dataset.drawings for region in one.regions):
        notes.append(f"Every pixel of {count(boxes, 'box', 'boxes')} is taken for the box's class.")
    return replace(
        dataset, examples=examples, pixel_classes=classes, notes=tuple(notes), cutting=None
    )


def _from_masks(dataset: Dataset, options: DataOptions, learnt: Legend) -> Dataset:
    masked = [one for one in dataset.examples if one.mask is not None]
    census, failed, found = Census(), [], []
    room = _MOST_KEPT_BYTES
    for example, seen in zip(masked, _survey(masked), strict=True):
        if isinstance(seen, str):
            failed.append(replace(example, source=Unavailable(seen), labels=(), mask=None))
            continue
        mask, packed, size, turn = seen
        census.add(mask)
        room -= len(packed)
        found.append((example, size, turn, packed if room > 0 else None))
    key = _key(census, dataset, options, learnt)

    examples, pixels = [], np.zeros(NO_CLASS + 1)
    for example, size, turn, kept in found:
        assert example.mask is not None
        truth = MaskTruth(example.mask, size, turn, kept, key)
        mask = truth.runs()
        counts = np.bincount(key.of_runs(mask), mask.lengths, NO_CLASS + 1)
        if labels := tuple(key.classes[value] for value in np.flatnonzero(counts[:NO_CLASS])):
            examples.append(replace(example, labels=labels, mask=truth))
            pixels += counts
    notes = [note for note in dataset.notes if "for masks, not pictures" not in note]
    told = {one.name for one in (*examples, *failed)}
    if bare := [name for name in dataset.names if name not in told]:
        notes.append(
            f"Left out {count(len(bare), 'picture')} without a mask, or with nothing labelled: "
            f"{some(bare, 3)}."
        )
    if pixels[NO_CLASS] > _NEGLIGIBLE * pixels.sum():
        notes.append(
            f"{pixels[NO_CLASS] / pixels.sum():.1%} of the masks' pixels have no label, and are "
            "neither learnt nor scored."
        )
        if CLEAR in census.by_index.pixels.keys() - key.positions.keys():
            notes[-1] += " If the transparent part is a class, name it, as with --outside soil."
    if sideways := sum(turn > 1 for _, _, turn, _ in found):
        notes.append(f"Turned {count(sideways, 'mask')} upright, as their pictures are shown.")
    if unnamed := [name for name, mark in key.legend if name == mark]:
        example_legend = ",".join(f"NAME{n}={mark}" for n, mark in enumerate(unnamed[:8], 1))
        example_legend += " and so on" if unnamed[8:] else ""
        notes.append(f"To name the classes {some(unnamed)}, add --legend {example_legend}.")
    return replace(
        dataset,
        examples=examples + failed,
        pixel_classes=key.classes,
        legend=key.legend,
        notes=tuple(notes),
    )


def _key(census: Census, dataset: Dataset, options: DataOptions, learnt: Legend) -> Key:
    if options.legend:
        return find_key(census, parse_legend(options.legend), options.outside, is_given=True)
    held = census.by_colour.pixels.keys() | census.by_index.pixels.keys()
    # A list of names says nothing of masks whose marks it does not have.
    fits = sum(mark_of(mark) in held for _, mark in dataset.legend) >= min(2, len(held))
    legend = dataset.legend if dataset.legend and fits else learnt
    return find_key(census, legend, options.outside, is_given=False)


def _survey(examples: list[Example]) -> Iterator[tuple[MaskRuns, bytes, Size, int] | str]:
    """For each, its mask with that packed, its size and its turn; or what is wrong with it."""
    with Cache("masks") as cache:

        def visit(example: Example) -> tuple[MaskRuns, bytes, Size, int] | str:
            assert example.mask is not None
            try:
                size, header = picture_header(picture_content(example))
            except UnreadableError as error:
                return str(error)
            try:
                content = read_content(example.mask)
                key = hashlib.sha256(_RUNS_VERSION + digest(content)).digest()
                mask = (
                    MaskRuns.from_bytes(packed)
                    if (packed := cache.get(key))
                    else decode_mask(content)
                )
            except UnreadableError as error:
                return f"its mask cannot be read: {error}"
            if not packed:
                cache.put(key, packed := mask.to_bytes())
            if is_drowned(mask):
                return "JPEG has blurred its mask's small values; export the mask again as PNG"
            if _is_shaped_like(mask.size, size):
                return mask, packed, size, 1
            if header and _is_shaped_like(mask.size[::-1], size) and orientation(header) > 4:
                return mask, packed, size, orientation(header)
            return "its mask has {} x {} pixels, and it has {} x {}".format(*mask.size, *size)

        yield from progress(parallel_map(visit, examples), "Reading masks", len(examples))


def _is_shaped_like(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) < _SHAPE_TOLERANCE
