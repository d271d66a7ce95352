"""Finding the files in a folder or an archive."""

import os
import unicodedata
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sortal.core.data.archives import member_parts, open_archive
from sortal.core.data.pictures import PICTURE_SUFFIXES, UNSUPPORTED_SUFFIXES
from sortal.core.data.sources import FileSource, ZipMember
from sortal.core.errors import SortalError
from sortal.core.files import OUTPUT_MARKER, display_name

MAX_DEPTH = 64

_JUNK = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")


@dataclass(frozen=True, slots=True)
class FileEntry:
    """A file, or a folder that cannot be opened, with its path below the root."""

    parts: tuple[str, ...]
    source: FileSource
    is_litter: bool = False
    """Hidden, made by the system, or one of Sortal's own outputs."""

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        stem, dot, suffix = self.parts[-1].rpartition(".")
        return dot + suffix.lower() if stem else ""


def list_files(root: Path, *, with_litter: bool = False) -> list[FileEntry]:
    """Every file in a folder or archive, in order."""
    entries = _walk(root, (), frozenset(), with_litter) if root.is_dir() else _walk_archive(root)
    return [entry for entry in entries if with_litter or not entry.is_litter]


def walk_folder(folder: Path) -> Iterator[FileEntry]:
    """As it goes, and without litter."""
    return _walk(folder, (), frozenset(), False)


def _walk(
    folder: Path, parts: tuple[str, ...], above: frozenset[str], with_litter: bool
) -> Iterator[FileEntry]:
    real = os.path.realpath(folder)
    try:
        with os.scandir(folder) as found:
            children = sorted((child.name, child.is_dir()) for child in _followable(found))
    except OSError as error:
        if not parts:
            raise SortalError(f"Cannot open {folder}: {error.strerror}.") from error
        children = None
    if children is None or real in above or len(parts) > MAX_DEPTH:
        yield FileEntry(parts, folder)  # Reading it fails, so it is named among the unreadable.
        return
    is_output = bool(parts) and (OUTPUT_MARKER, False) in children
    for name, is_folder in children:
        below = (*parts, _text(name))
        if is_output or _is_junk(name):
            if with_litter:
                yield from _litter(folder / name, below, is_folder)
        elif is_folder:
            yield from _walk(folder / name, below, above | {real}, with_litter)
        else:
            yield FileEntry(below, folder / name)


def _litter(path: Path, parts: tuple[str, ...], is_folder: bool) -> Iterator[FileEntry]:
    if not is_folder or path.is_symlink():
        yield FileEntry(parts, path, is_litter=True)
        return
    for folder, _, names in os.walk(path):
        below = (*parts, *map(_text, Path(folder).relative_to(path).parts))
        yield from (FileEntry((*below, _text(n)), Path(folder, n), is_litter=True) for n in names)


def _followable(children: Iterator[os.DirEntry[str]]) -> Iterator[os.DirEntry[str] | Path]:
    # A link to itself makes DirEntry.is_dir raise, where Path.is_dir answers no.
    return (Path(child.path) if child.is_symlink() else child for child in children)


def _walk_archive(path: Path) -> Iterator[FileEntry]:
    archive = open_archive(path)
    members = {
        tuple(unicodedata.normalize("NFC", part) for part in member_parts(info.filename)): info
        for info in archive.infolist()
        if not info.filename.endswith(("/", "\\"))
    }
    for parts in sorted(filter(None, members)):
        yield FileEntry(parts, ZipMember(archive, members[parts]), any(map(_is_junk, parts)))


def _text(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", display_name(name))


def _is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _JUNK


def is_picture(entry: FileEntry) -> bool:
    """Whether the user would expect this file to be used, or to be told why it was not."""
    if entry.suffix in PICTURE_SUFFIXES or entry.suffix in UNSUPPORTED_SUFFIXES:
        return True
    source = entry.source
    if isinstance(source, bytes):
        return False
    if isinstance(source, Path) and not source.is_file():
        return not entry.suffix
    try:
        opened = source.open("rb") if isinstance(source, Path) else source.archive.open(source.info)
        with opened as stream:
            start = stream.read(132)
    except (OSError, zipfile.BadZipFile, NotImplementedError):
        return not entry.suffix
    return start.startswith(_SIGNATURES) or start[8:12] == b"WEBP" or start[128:] == b"DICM"
