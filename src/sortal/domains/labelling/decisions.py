"""The table of labels. It is rewritten whole after each decision, so a kill loses nothing."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sortal.core.data.dataset import BOX_COLUMNS, LABEL_SEPARATOR, Example
from sortal.core.data.labels import split_labels
from sortal.core.data.read import LABELS_FILE
from sortal.core.data.tables import make_table, rows_of
from sortal.core.data.tiles import tile_name
from sortal.core.errors import SortalError
from sortal.core.files import Kind, atomic_text, display_name, not_ours, starts_like, write_csv


def labels_table(path: Path) -> Kind:
    """Under Sortal's own name, it is still Sortal's after a spreadsheet has saved it as text."""
    if path.name == LABELS_FILE:
        return Kind("a table of labels", starts_like(rb"(?!PK\x03\x04)"))
    return Kind("a table of labels", starts_like(rb"(\xef\xbb\xbf)?path,label[,\r\n]"))


class Decisions:
    """Labels by example name. Rows for pictures that are not here now are kept as they are."""

    def __init__(
        self,
        path: Path,
        root: Path,
        examples: list[Example],
        kept_columns: list[str],
        bands: Sequence[int] = (),
    ) -> None:
        self.path, self._bands = path, bands
        self._blank_rows: dict[str, dict[str, Any]] = {}
        self._names: dict[str, str] = {}
        self._given = {one.name: LABEL_SEPARATOR.join(one.labels) for one in examples if one.labels}
        self._folder = path.resolve().parent
        self._own_columns = {"path", "label", "split", *BOX_COLUMNS, *kept_columns}
        try:
            way_there = os.path.relpath(root.resolve(), self._folder)
        except ValueError:  # On Windows, no relative path leads to another drive.
            way_there = str(root.resolve())
        for one in examples:
            picture = one.place.file or one.name
            row: dict[str, Any] = {"path": (Path(way_there) / picture).as_posix(), "label": ""}
            row |= zip(BOX_COLUMNS, one.place.box or (), strict=False)
            row |= {name: one.columns[name] for name in kept_columns if name in one.columns}
            self._blank_rows[one.name] = row | ({"split": one.part} if one.part else {})
            self._names[self._key(row)] = one.name
        self._rows: dict[str, dict[str, Any]] = {}
        self._header = ["path", "label"]
        self._written: tuple[int, int] | None = None
        self._read()

    @property
    def train_command(self) -> str:
        bands = f" --bands {','.join(map(str, self._bands))}" if self._bands else ""
        return f"sortal train {shlex.quote(display_name(self.path))}{bands} --out RUN"

    def _stamp(self) -> tuple[int, int] | None:
        return (
            (self.path.stat().st_mtime_ns, self.path.stat().st_size) if self.path.exists() else None
        )

    def _read(self) -> None:
        rows = {
            name: self._blank_rows[name] | {"label": label} for name, label in self._given.items()
        }
        self._rows, self._written = rows | self._saved_rows(), self._stamp()

    def _saved_rows(self) -> dict[str, dict[str, Any]]:
        """Refuses a table that could not be written back with all that it holds."""
        if not self.path.exists() or not self.path.stat().st_size:
            return {}
        (_, header), *body = rows_of(self.path, self.path.name)
        if not {"path", "label"} <= set(header):
            raise SortalError(f"{self.path} has no columns path and label. Choose another --out.")
        is_the_users = self.path.name != LABELS_FILE and not set(header) <= self._own_columns
        if is_the_users or len(set(header)) < len(header):
            raise not_ours(self.path, "a table of labels")
        rows: dict[str, dict[str, Any]] = {}
        for number, cells in make_table(self.path.name, header, body).rows if body else ():
            row = dict(zip(header, cells, strict=True))
            key = self._key(row)
            if rows.setdefault(self._names.get(key, key), row) != row:
                raise SortalError(
                    f"{self.path}, row {number}: {row['path']} has a row already, and the two "
                    "differ. Keep one, or choose another --out."
                )
        self._header = header
        return rows

    def _key(self, row: dict[str, Any]) -> str:
        """The same for every way to write a picture's path."""
        path = os.path.normpath(self._folder / row["path"].replace("\\", "/"))
        box = [row[name] for name in BOX_COLUMNS if row.get(name) not in (None, "")]
        return tile_name(path, box) if box else path

    def _says_something(self, name: str, row: dict[str, Any]) -> bool:
        """A row without a label may overrule a folder's, or hold the user's notes."""
        if row["label"] or name in self._given or name not in self._blank_rows:
            return True
        return any(cell for column, cell in row.items() if column not in self._blank_rows[name])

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
            rows = {name: row for name, row in rows.items() if self._says_something(name, row)}
            columns = (key for row in rows.values() for key in row)
            header = list(dict.fromkeys([*self._header, *columns]))
            with atomic_text(self.path, labels_table(self.path)) as stream:
                write_csv(
                    stream, header, ([row.get(key) for key in header] for row in rows.values())
                )
            self._rows, self._written = rows, self._stamp()
        return made, refused
