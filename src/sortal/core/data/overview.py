"""How data was read, in words and as JSON."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import require_classes
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.errors import SortalError, count, some

_MOST_CLASSES = 40
_PARTS = ("train", "val", "test", "")


@dataclass(frozen=True)
class Overview:
    """What Sortal would read, and what it would leave out. Printing it gives the account."""

    dataset: Dataset

    def __repr__(self) -> str:
        dataset, account = self.dataset, self.dataset.account
        lines = [
            f"{dataset.title}: {self._size}",
            f"Layout: {dataset.layout}" + (f" (--layout {account.layout})" if account else ""),
            f"Task: {self._task_in_words}",
            *self._details(most=12),
            *dataset.notes,
            *self._class_table(),
        ]
        return "\n".join([*lines, f"Not ready to train. {self.problem}"] if self.problem else lines)

    def brief(self) -> list[str]:
        """The few lines with which a run starts."""
        details = [f"  {line}" for line in self._details(most=3)]
        return [f"Found {self._size}: {self.dataset.layout}.", *details]

    def to_dict(self) -> dict[str, Any]:
        """What `sortal inspect --json` prints."""
        dataset, account = self.dataset, self.dataset.account
        return {
            "title": dataset.title,
            "layout": account.layout,
            "description": dataset.layout,
            "kind": dataset.kind,
            "task": self.task,
            "examples": len(dataset),
            "unlabelled": self._unlabelled,
            "classes": {name: counts.total() for name, counts in self._classes.items()},
            "parts": {part: number for part, number in self._parts.items() if part},
            "label_columns": list(
                dict.fromkeys(name for use in dataset.tables for name in use.columns("label"))
            ),
            "group_columns": list(dataset.group_columns),
            "channels": self._channels,
            "tables": [
                {"name": use.name, "encoding": use.encoding, "columns": dict(use.roles)}
                for use in dataset.tables
            ],
            "files": {
                "total": len(account),
                "used": dict(account.used),
                "litter": list(account.litter),
                "left_out": dict(account.left_out),
            },
            "unusable": self._unusable,
            "notes": list(dataset.notes),
            "problem": self.problem,
        }

    @property
    def task(self) -> str | None:
        """'label', 'labels' if an example may have several, 'pixels', or None without any."""
        if self.dataset.pixel_classes or self.dataset.takes_several:
            return "pixels" if self.dataset.pixel_classes else "labels"
        most = max((len(one.labels) for one in self.dataset.examples), default=0)
        return (None, "label", "labels")[min(most, 2)]

    @cached_property
    def problem(self) -> str | None:
        """Why `train` would refuse these labels, if it would."""
        try:
            require_classes(self.dataset)
        except SortalError as error:
            return str(error)
        held_out = self.dataset.scored_part
        learnt = [name for name, parts in self._classes.items() if parts.keys() - {held_out}]
        if held_out and len(learnt) < 2:
            return (
                f"Only {some(learnt)} has examples outside the {held_out} part. "
                "To set that split aside, give --split groups."
            )
        return None

    @property
    def _size(self) -> str:
        classes = count(len(self.dataset.classes), "class", "classes")
        examples = self.dataset.examples
        are_boxes = examples and not self.dataset.cutting and box_columns(examples[0].columns)
        nouns = ("box", "boxes") if are_boxes else (self.dataset.kind,)
        return f"{count(len(examples), *nouns)} in {classes}"

    @property
    def _task_in_words(self) -> str:
        words = {
            None: "none, as nothing is labelled",
            "label": "one label for each example",
            "pixels": "a class for each pixel; the table counts the pictures that have each",
        }
        return words.get(self.task, "several labels for each example")

    @cached_property
    def _classes(self) -> dict[str, Counter[str]]:
        counts = {name: Counter[str]() for name in self.dataset.classes}
        for one in self.dataset.examples:
            for label in one.labels:
                counts[label][one.part] += 1
        return counts

    @cached_property
    def _parts(self) -> dict[str, int]:
        counts = Counter[str](one.part for one in self.dataset.examples)
        return {part: counts[part] for part in _PARTS if counts[part]}

    @property
    def _unlabelled(self) -> int:
        return sum(not one.labels for one in self.dataset.examples)

    @property
    def _channels(self) -> list[str]:
        sources = (one.source for one in self.dataset.examples)
        return next((list(one.channels) for one in sources if isinstance(one, Signal)), [])

    @cached_property
    def _unusable(self) -> dict[str, str]:
        """Rows and parts of files that are known to be bad. Whole files are in the account."""
        return {
            one.name: one.source.cause
            for one in self.dataset.examples
            if isinstance(one.source, Unavailable) and one.name not in self.dataset.account.left_out
        }

    def _details(self, most: int) -> list[str]:
        dataset, lines = self.dataset, []
        if any(self._parts):
            parts = (f"{number:,} {part or 'in no part'}" for part, number in self._parts.items())
            lines.append(f"Parts: {', '.join(parts)}")
        if dataset.classes and self._unlabelled:
            lines.append(f"Without a label: {count(self._unlabelled, dataset.kind)}")
        lines += [f"Columns of {line}" for line in dataset.columns_in_words[:most]]
        if dataset.group_columns:
            lines.append(f"Grouped by: {some(dataset.group_columns, 12)}")
        if self._channels:
            lines.append(f"Channels: {some(self._channels, 12)}")
        if dataset.account:
            lines.append(dataset.account.totals())
        lines += [f"Left out {line}" for line in dataset.account.reasons(most)]
        for name, cause in list(self._unusable.items())[:1]:
            unusable = count(len(self._unusable), "example")
            lines.append(f"Cannot use {unusable}, such as {name}: {cause}")
        return lines

    def _class_table(self) -> list[str]:
        if not self._classes:
            return []
        parts = [part for part in self._parts if part]
        rows = [["class", *parts, "all"]] + [
            [name, *(f"{counts[part]:,}" for part in parts), f"{counts.total():,}"]
            for name, counts in list(self._classes.items())[:_MOST_CLASSES]
        ]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in rows
        ]
        if (more := len(self._classes) - _MOST_CLASSES) > 0:
            lines.append(f"and {more:,} more; --json lists them all")
        return ["", *lines]
