"""The one form that every layout of data is read into."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from sortal.core.data.account import Account, table_lines
from sortal.core.data.drawings import Drawing
from sortal.core.data.roles import TableUse
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import Source

Part: TypeAlias = Literal["", "train", "val", "test"]
Kind: TypeAlias = Literal["picture", "signal"]
Legend: TypeAlias = tuple[tuple[str, str], ...]
"""Pairs of a class and one of its marks in a mask: a value such as '1', or a colour '#ff0000'."""

LABEL_SEPARATOR = ";"


Box = tuple[int, int, int, int]
BOX_COLUMNS = ("left", "top", "right", "bottom")
POSITION_COLUMNS = ("latitude", "longitude")
NAMES_CROPS = (
    "Each box is cut out and learnt as a picture of its own. The model will name a crop; it will "
    "not find things in a whole picture."
)


@dataclass(frozen=True, slots=True)
class Place:
    """Where an example that is only a part of a file lies."""

    file: str | None = None
    """The name of the picture that a box was cut from."""
    box: Box | None = None
    position: Sequence[float] = ()
    time: float | None = None
    sample: int | None = None
    rate: float | None = None
    """The samples a second that `sample` counts."""
    frame: int | None = None
    end: float | None = None
    """When a window of a recording ends."""
    is_border: bool = False
    """Whether it lies beside a cut between blocks of time, and so is never scored."""

    def columns(self) -> dict[str, Any]:
        named = {"time": self.time, "end": self.end, "sample": self.sample, "frame": self.frame}
        named |= zip(BOX_COLUMNS, self.box or (), strict=False)
        return named | dict(zip(POSITION_COLUMNS, self.position, strict=False))


class Cutting(Protocol):
    """How examples come out of whole files. A dataclass, which the model file stores."""

    @property
    def reader(self) -> str:
        """The input spec that cuts in this way."""


@dataclass(frozen=True, slots=True)
class Example:
    """One picture or signal, and what the user said of it."""

    name: str
    """How outputs name it: for training data, a path relative to the data."""
    source: Source
    labels: tuple[str, ...] = ()
    """Empty for an unlabelled example."""
    part: Part = ""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """Further table columns, for --group and --by."""
    mask: Source | None = None
    """A picture of where this one was edited, or of each pixel's class."""
    place: Place = field(default=Place())


@dataclass(frozen=True)
class Dataset:
    """Examples with their classes, and how they were found."""

    examples: list[Example]
    title: str
    layout: str
    """The layout that was recognised, in words."""
    kind: Kind = "picture"
    group_columns: tuple[str, ...] = ()
    """The columns that name subjects, where the data has them under usual names."""
    notes: tuple[str, ...] = ()
    holds_records: bool = False
    """Whether the examples are records that have yet to be cut up."""
    cutting: Cutting | None = None
    label_end: str | None = None
    """'first' or 'last', for a table of signals without column names."""
    bands: tuple[int, ...] = ()
    """The bands to read of multispectral pictures, from 1."""
    tables: tuple[TableUse, ...] = ()
    class_numbers: Mapping[str, str] = field(default_factory=dict)
    """The numbers that the data gives as labels, each with the name that replaced it."""
    drawings: tuple[Drawing, ...] = ()
    """Of an annotation export: each whole picture, with all that was drawn on it."""
    crop_notes: tuple[str, ...] = ()
    """Those of the notes that hold only where the regions are learnt as crops."""
    takes_several: bool = False
    """Whether each class is judged alone, even if no example has two."""
    legend: Legend = ()
    """What the masks' values or colours stand for, as far as that is known."""
    pixel_classes: tuple[str, ...] = ()
    """Filled where each pixel has a class. An example's labels are then those that occur in it."""
    decoding: Decoding | None = None
    """For sources that decode themselves: how they do, for the model to store."""
    account: Account = field(default_factory=Account)

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def classes(self) -> list[str]:
        """Class names in natural order: 1, 2, 10. Those of pixels keep their masks' order."""
        if self.pixel_classes:
            return list(self.pixel_classes)
        return natural_order({label for example in self.examples for label in example.labels})

    @cached_property
    def names(self) -> list[str]:
        return [example.name for example in self.examples]

    @cached_property
    def parts(self) -> np.ndarray:
        return np.array([example.part for example in self.examples], dtype="U5")

    @cached_property
    def scored_part(self) -> Part:
        """The part that the user set aside for scoring; '' if there is none."""
        labelled = {example.part for example in self.examples if example.labels}
        held_out: tuple[Part, ...] = ("test", "val")
        return next((part for part in held_out if part in labelled and labelled - {part}), "")

    @property
    def noun(self) -> str:
        """What messages call an example."""
        is_crop = self.examples and self.examples[0].place.box and not self.cutting
        return "crop" if is_crop else self.kind

    @property
    def columns_in_words(self) -> list[str]:
        return table_lines(self.tables)

    def targets(self, classes: list[str] | None = None) -> np.ndarray:
        """Booleans (examples, classes). Labels outside `classes` leave no mark."""
        column = {name: index for index, name in enumerate(classes or self.classes)}
        targets = np.zeros((len(self), len(column)), dtype=bool)
        for row, example in enumerate(self.examples):
            for label in example.labels:
                if label in column:
                    targets[row, column[label]] = True
        return targets

    def take(self, rows: Iterable[int]) -> "Dataset":
        return replace(self, examples=[self.examples[row] for row in rows])


def natural_order(names: Iterable[str]) -> list[str]:
    from natsort import natsorted, ns

    return natsorted(sorted(names), alg=ns.IGNORECASE)


def with_relative_names(examples: list[Example]) -> list[Example]:
    """Cut the shared start off absolute paths: reports get forwarded, and it names the machine."""
    absolute = {
        one.name: "/" + one.name.replace("\\", "/").lstrip("/")
        for one in examples
        if re.match(r"[/\\]|[A-Za-z]:[/\\]", one.name)
    }
    if not absolute:
        return examples
    shared = posixpath.commonpath([posixpath.dirname(name) for name in absolute.values()])
    return [
        replace(one, name=posixpath.relpath(absolute[one.name], shared))
        if one.name in absolute
        else one
        for one in examples
    ]
