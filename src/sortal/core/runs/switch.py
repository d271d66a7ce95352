"""Changing several files of a folder as one.

No file system renames several files at once, and the folder itself cannot be swapped: it may be
the current one, a mount point, or hold the user's files. So each name first becomes a symbolic
link through one pointer, `shown`, to the content that it had. One rename turns that pointer from
`old` to `new`, and then plain files take the links' places. A kill at any step leaves every name
showing the same side.

Without symbolic links, the old files all leave before a new one comes. The first name leaves first
and comes last, so the folder is whole whenever that file is there.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sortal.core.files import DRAFT, link_or_copy, writing_to

_OLD, _NEW = "old", "new"


@dataclass(frozen=True)
class Switch:
    folder: Path
    subfolders: Sequence[str]
    """The only ones in which it changes files."""
    leading: Sequence[str]
    """The names that vouch for the others, the foremost first."""

    @property
    def stage(self) -> Path:
        return self.folder / DRAFT

    @property
    def new(self) -> Path:
        """Where the new files wait."""
        return self.stage / _NEW

    @property
    def _pointer(self) -> Path:
        return self.stage / "shown"

    def turn(self, old: Iterable[str]) -> None:
        """Show the new files in place of `old`. Whether or not it fails, `settle` must follow."""
        leaving, coming = self._in_order(old), self._in_order(names_in(self.new))
        for name in coming:
            with (self.new / name).open("rb+") as stream:
                os.fsync(stream.fileno())
        (self.stage / _OLD).mkdir()
        try:
            for _ in range(2):  # Windows may make such a link, and yet not replace it.
                self._link(self._pointer, _OLD)
        except OSError:
            self._turn_by_moving(leaving, coming)
        else:
            self._turn_by_links(leaving, coming)

    def settle(self) -> None:
        """Make plain files of the side that is shown, and clear the stage. Also after a kill."""
        if side := self._shown():
            for name in reversed(self._in_order(names_in(self.stage / side))):
                if self._is_link(self.folder / name) or not os.path.lexists(self.folder / name):
                    self._move(name, self.stage / side, self.folder)
        for folder in (self.folder, *(self.folder / name for name in self.subfolders)):
            for path in list(filter(self._is_link, folder.glob("*"))):
                path.unlink()
        if side:  # First, so that a stage that is half cleared is never taken for a side.
            self._pointer.unlink()
        shutil.rmtree(self.stage, ignore_errors=True)

    def _turn_by_links(self, leaving: list[str], coming: list[str]) -> None:
        copy_files(leaving, self.folder, self.stage / _OLD)
        for name in dict.fromkeys([*leaving, *coming]):
            path = self.folder / name
            with writing_to(path):
                path.parent.mkdir(exist_ok=True)
                self._link(path, os.path.relpath(self._pointer / name, path.parent))
        self._link(self._pointer, _NEW)

    def _turn_by_moving(self, leaving: list[str], coming: list[str]) -> None:
        self._pointer.unlink(missing_ok=True)
        self._note(_OLD)
        for name in leaving:
            self._move(name, self.folder, self.stage / _OLD)
        self._note(_NEW)
        try:
            for name in reversed(coming):
                self._move(name, self.new, self.folder)
        except BaseException:
            for name in coming:
                if not (self.new / name).exists():
                    self._move(name, self.folder, self.new)
            self._note(_OLD)
            raise

    def _link(self, path: Path, target: str) -> None:
        draft = self.stage / "link"
        draft.symlink_to(target, target_is_directory=path == self._pointer)
        draft.replace(path)

    def _note(self, side: str) -> None:
        draft = self.stage / "note"
        draft.write_text(side, encoding="ascii")
        draft.replace(self._pointer)

    def _shown(self) -> str | None:
        if self._pointer.is_symlink():
            side = str(self._pointer.readlink())
        else:
            side = self._pointer.read_text(encoding="ascii") if self._pointer.is_file() else ""
        return side if side in (_OLD, _NEW) else None

    def _move(self, name: str, source: Path, target: Path) -> None:
        with writing_to(self.folder / name):
            (target / name).parent.mkdir(exist_ok=True)
            (source / name).replace(target / name)

    def _is_link(self, path: Path) -> bool:
        return path.is_symlink() and DRAFT in path.readlink().parts

    def _in_order(self, names: Iterable[str]) -> list[str]:
        given = set(names)
        return [name for name in self.leading if name in given] + sorted(given - {*self.leading})


def names_in(folder: Path) -> Iterator[str]:
    return (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def copy_files(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        link_or_copy((source / name).resolve(), target / name)
