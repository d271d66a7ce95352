"""Finding the file that a cell means, though typed on another system or without its suffix."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from sortal.core.data.dataset import Part
from sortal.core.data.labels import part_named
from sortal.core.data.listing import FileEntry
from sortal.core.data.masks import names_masks
from sortal.core.errors import SortalError, some

Folder = tuple[str, ...]
_DERIVED = re.compile("annotation|segmentation|trimap|thumb", re.IGNORECASE)
"""Folders of pictures that are made from the examples, and named after them."""
_OF_TABLES = re.compile("(label|annotation|split|csv|list|table)s?|meta(data)?", re.IGNORECASE)


class Locator:
    """Names start from `root`. Unless `is_listed`, it is listed only when a path is not exact."""

    def __init__(
        self,
        root: Path | None,
        list_entries: Callable[[], list[FileEntry]],
        *,
        is_listed: bool = False,
    ) -> None:
        self._root, self._list_entries, self._is_listed = root, list_entries, is_listed

    def locate(
        self, cell: str, folder: Folder = (), part: Part = "", labels: Sequence[str] = ()
    ) -> FileEntry | None:
        """The file that a table in `folder` names. Its part and labels decide among namesakes."""
        found = self.candidates(cell, folder)
        tests: list[Callable[[FileEntry], bool]] = [
            lambda entry: not any(names_masks(f) or _DERIVED.search(f) for f in entry.parts[:-1]),
            lambda entry: entry.parts[: len(folder)] == folder,
            lambda entry: bool(part) and part in map(part_named, entry.parts[:-1]),
            lambda entry: any(label in entry.parts[:-1] for label in labels),
            lambda entry: entry.parts[:-1] == folder,
        ]
        for test in tests:
            if len(found) > 1:
                found = list(filter(test, found)) or found
        if len(found) > 1:
            raise SortalError(
                f"{cell!r} could be any of {some(entry.name for entry in found)}. "
                "Give the path from the table's folder, with its suffix."
            )
        return found[0] if found else None

    def candidates(self, cell: str, folder: Folder = ()) -> list[FileEntry]:
        """Every file that the cell may mean."""
        text = posixpath.normpath(unicodedata.normalize("NFC", cell).replace("\\", "/"))
        name = posixpath.normpath(posixpath.join(*folder, text))
        # A record is named without its header's suffix, wherever it lies.
        if exact := self._exact(name) or self._exact(f"{name}.hea"):
            return [exact]
        parts = text.split("/")
        is_absolute = not parts[0] or parts[0].endswith(":")
        if found := self._from_above(parts, folder):
            return [found]
        while len(parts) > 1 and parts[0] == "..":
            del parts[0]
        # Only a path from another machine may lose any folder: cat/1.jpg is never dog/1.jpg.
        for start in range(len(parts) if is_absolute else 1):
            ending = "/".join(parts[start:]).casefold()
            fits = self._by_ending.get(ending) or self._by_ending.get(_without_zeros(ending), [])
            if fits and (start == 0 or start < len(parts) - 1 or self._is_flat):
                return fits
        return [
            found
            for beside in self._neighbours
            for suffix in ("", ".jpg", ".jpeg", ".png")
            if (found := self._exact(f"../{beside}/{text}{suffix}"))
        ]

    @cached_property
    def _neighbours(self) -> list[str]:
        """A table that was given from labels/ has its files in a folder beside that one."""
        if self._is_listed or not (self._root and _OF_TABLES.fullmatch(self._root.name)):
            return []
        return sorted(path.name for path in self._root.parent.glob("[!.]*/") if path != self._root)

    def _exact(self, name: str) -> FileEntry | None:
        if self._is_listed and name in self._by_name:
            return self._by_name[name]
        if self._root is None or not os.path.isfile(os.path.join(self._root, name)):  # noqa: PTH113, PTH118
            return None
        path = self._root / name
        if self._is_listed and path.is_relative_to(self._root):
            name = path.relative_to(self._root).as_posix()
            name = self._spelt.get(name.casefold(), name)  # Windows and macOS ignore capitals.
        return FileEntry(tuple(name.split("/")), path)

    def _from_above(self, parts: list[str], folder: Folder) -> FileEntry | None:
        """A path that starts above the table, as CheXpert/train/1.jpg does in CheXpert/."""
        own = folder[-1] if folder else self._root.name if self._root else ""
        if len(parts) < 2 or self._has_folder((*folder, parts[0])):
            return None
        for start in range(1, len(parts)):
            keeps_a_folder = start < len(parts) - 1 or parts[start - 1] == own
            if keeps_a_folder and (found := self._exact("/".join((*folder, *parts[start:])))):
                return found
        return self._exact(posixpath.normpath("/".join((*folder, "..", *parts))))

    def _has_folder(self, parts: Folder) -> bool:
        return bool(parts[-1] and self._root and os.path.isdir(self._root.joinpath(*parts)))  # noqa: PTH112

    @cached_property
    def _by_name(self) -> dict[str, FileEntry]:
        return {entry.name: entry for entry in self._list_entries()}

    @cached_property
    def _spelt(self) -> dict[str, str]:
        return {name.casefold(): name for name in self._by_name}

    @cached_property
    def _by_ending(self) -> dict[str, list[FileEntry]]:
        index = defaultdict(list)
        for entry in self._by_name.values():
            suffix = entry.suffix
            for start in range(len(entry.parts)):
                ending = "/".join(entry.parts[start:]).casefold()
                for key in {ending, _without_zeros(ending.removesuffix(suffix))}:
                    index[key].append(entry)
        return index

    @cached_property
    def _is_flat(self) -> bool:
        entries = self._by_name.values()
        return len({entry.parts[:-1] for entry in entries if entry.suffix != ".csv"}) == 1


def _without_zeros(name: str) -> str:
    """Spreadsheets turn the id 007 into 7."""
    return re.sub(r"(?<![^/])0+(?=\d+$)", "", name)
