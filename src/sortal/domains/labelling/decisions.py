"""The table of labels. It is rewritten whole after each decision, so a kill loses nothing."""

import os
import shlex
from pathlib import Path
from typing import Any

from sortal.core.data.dataset import BOX_COLUMNS, LABEL_SEPARATOR, Example
from sortal.core.data.labels import split_labels
from sortal.core.data.tables import make_table, rows_of
from sortal.core.data.tiles import tile_name
from sortal.core.errors import SortalError
from sortal.core.files import atomic_text, display_name, write_csv


class Decisions:
    """Labels by example name. Rows for pictures that are not here now are kept as they are."""

    def __init__(
        self, path: Path, root: Path, examples: list[Example], kept_columns: list[str]
    ) -> None:
        self.path = path
        self._blank_rows: dict[str, dict[str, Any]] = {}
        self._names: dict[str, str] = {}
        self._given = {one.name: LABEL_SEPARATOR.join(one.labels) for one in examples if one.labels}
        way_there = os.path.relpath(root.resolve(), path.resolve().parent)
        for one in examples:
            picture = one.place.file or one.name
            row: dict[str, Any] = {"path": (Path(way_there) / picture).as_posix(), "label": ""}
            row |= zip(BOX_COLUMNS, one.place.box or (), strict=False)
            row |= {name: one.columns[name] for name in kept_columns if name in one.columns}
            self._blank_rows[one.name] = row | ({"split": one.part} if one.part else {})
            self._names[_key(row)] = one.name
        self._rows: dict[str, dict[str, Any]] = {}
        self._written: tuple[int, int] | None = None
        self._read()

    @property
    def train_command(self) -> str:
        return f"sortal train {shlex.quote(display_name(self.path))} --out RUN"

    def _stamp(self) -> tuple[int, int] | None:
        return (
            (self.path.stat().st_mtime_ns, self.path.stat().st_size) if self.path.exists() else None
        )

    def _read(self) -> None:
        rows = {
            name: self._blank_rows[name] | {"label": label} for name, label in self._given.items()
        }
        if self.path.exists():
            (_, header), *body = rows_of(self.path, self.path.name)
            if not {"path", "label"} <= set(header):
                raise SortalError(
                    f"{self.path} has no columns path and label. Choose another --out."
                )
            for _, cells in make_table(self.path.name, header, body).rows if body else ():
                row = dict(zip(header, cells, strict=True))
                rows[self._names.get(_key(row), _key(row))] = row
        self._rows, self._written = rows, self._stamp()

    def labels(self) -> dict[str, str]:
        """Of the pictures that are here, with any edits that were made to the file meanwhile."""
        if self._stamp() != self._written:
            self._read()
        return {
            n: row["label"]
            for n, row in self._rows.items()
            if row["label"] and n in self._blank_rows
        }

    def apply(
        self, changes: list[tuple[str, str, str]]
    ) -> tuple[list[tuple[str, str, str]], list[str]]:
        """Take (name, label seen, new label). Gives those that were made, and the names refused.

        A change is refused if the label is no longer the one seen, as when another tab set it.
        """
        current, rows = self.labels(), dict(self._rows)
        made, refused = [], []
        for name, seen, typed in changes:
            label = LABEL_SEPARATOR.join(split_labels(typed))
            if name not in self._blank_rows or current.get(name, "") not in (seen, label):
                refused.append(name)
            elif current.get(name, "") != label:
                made.append((name, seen, label))
                current[name] = label
                rows[name] = rows.get(name, self._blank_rows[name]) | {"label": label}
        if made:
            # A blank row matters only where it overrules a folder's label.
            rows = {
                name: row
                for name, row in rows.items()
                if row["label"] or name in self._given or name not in self._blank_rows
            }
            header = list(
                dict.fromkeys(["path", "label", *(key for row in rows.values() for key in row)])
            )
            with atomic_text(self.path) as stream:
                write_csv(
                    stream, header, ([row.get(key) for key in header] for row in rows.values())
                )
            self._rows, self._written = rows, self._stamp()
        return made, refused


def _key(row: dict[str, Any]) -> str:
    box = [row[name] for name in BOX_COLUMNS if row.get(name) not in (None, "")]
    return tile_name(row["path"], box) if box else str(row["path"])
