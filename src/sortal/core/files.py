"""The one rule for writing: Sortal replaces only what Sortal made, of the same kind.

A file appears whole or not at all, and is never written in place, so no link leads a write into
another file. Every name that Sortal takes for its own work has `.sortal-` in it.
"""

import csv
import filecmp
import io
import itertools
import os
import re
import shutil
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from sortal.core.errors import SortalError

PathLike = str | os.PathLike[str]

OUTPUT_MARKER, DRAFT, LOCK = ".sortal-output", ".sortal-draft", ".sortal-lock"
EARLIER = "earlier"
"""The folder in which a run's predecessors are kept, numbered from 1."""

PAGE_START = r"(?s)<!doctype html>.{{0,500}}<title>[^<]*{title} – Sortal</title>"
"""A pattern for Sortal's pages whose title ends so."""

_TELLING_BYTES = 2**20
_FORMULA = re.compile(r"'*(?:[=+\-@\t\r]|\s+[=+\-@])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def display_name(path: str | os.PathLike[str]) -> str:
    """A file name as text that any UTF-8 output can hold, whatever the locale."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the system's failure to write into a refusal."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        remedy = "Choose another place, or make room there."
        if isinstance(error, PermissionError):  # Also how Windows says that a file is open.
            remedy = "Close any program that has it open, or choose another place."
        raise SortalError(f"Cannot write to {path}: {error.strerror or error}. {remedy}") from error


@dataclass(frozen=True)
class Kind:
    """A kind of file that Sortal writes. It is known by how it starts, so also once copied."""

    name: str
    """As in 'it is not a table of answers'."""
    recognises: Callable[[bytes], object]

    def includes(self, path: Path) -> bool:
        """Sortal makes no links, and reading a device or a pipe could wait for ever."""
        if path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as stream:
            start = stream.read(_TELLING_BYTES)
        return not start or bool(self.recognises(start))  # An empty file has nothing to lose.


NEW_FILE = Kind("a file", lambda _: False)


def starts_like(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern).match


def not_ours(path: Path, kind: str) -> SortalError:
    return SortalError(
        f"{path} would be overwritten, and it is not {kind} that Sortal wrote. "
        "Move it away, or choose another --out."
    )


def require_replaceable(path: Path, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Refuse unless `path` is free, or of this kind and none of `inputs` under any name."""
    if not os.path.lexists(path):
        return
    with writing_to(path):
        if any(is_same_file(path, one) for one in inputs):
            raise SortalError(
                f"{path} is an input, and would be overwritten. Choose another --out."
            )
        if not kind.includes(path):
            raise not_ours(path, kind.name)


def is_same_file(path: Path, other: object) -> bool:
    with suppress(OSError, ValueError):
        return isinstance(other, str | os.PathLike) and path.samefile(Path(other).expanduser())
    return False


@contextmanager
def replacing(path: Path, kind: Kind) -> Iterator[Path]:
    """A draft to fill, which takes the place of `path` once it is complete."""
    require_replaceable(path, kind)
    draft = path.with_name(f".{path.name}{DRAFT}")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        try:
            yield draft
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
            require_replaceable(path, kind)  # Filling the draft may have taken hours.
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_text(path: Path, kind: Kind = NEW_FILE) -> Iterator[IO[str]]:
    """`replacing`, for text."""
    with replacing(path, kind) as draft, draft.open("x", encoding="utf-8", newline="") as stream:
        yield stream


@contextmanager
def locked(guarded: Path, remedy: str = "Wait for it, or choose another --out.") -> Iterator[None]:
    """Refuse at once if another process is writing to this file or folder. A kill releases it."""
    from filelock import FileLock, Timeout

    lock_file = guarded / LOCK if guarded.is_dir() else guarded.with_name(f".{guarded.name}{LOCK}")
    lock = FileLock(lock_file)
    with writing_to(guarded):
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise SortalError(f"Another run is writing to {guarded}. {remedy}") from error
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()
        lock.release()


def make_output_folder(folder: Path) -> None:
    """Create a folder for results. A new or empty one is marked, so that readers pass it by."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / OUTPUT_MARKER).touch()


def quote_cell(value: Any) -> Any:
    """Put a quote before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


def unquote_cell(text: str) -> str:
    """Undo `quote_cell`, so that Sortal's tables can be read back."""
    return text[1:] if text.startswith("'") and quote_cell(text[1:]) == text else text


def write_csv(stream: IO[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows as they arrive."""
    writer = csv.writer(stream, lineterminator="\n")
    for row in itertools.chain([header], rows):
        writer.writerow([_format_cell(value) for value in row])


def csv_text(rows: Sequence[dict[str, Any]]) -> str:
    """A column for each key of any row."""
    text, names = io.StringIO(), list(dict.fromkeys(name for row in rows for name in row))
    write_csv(text, names, ([row.get(name) for name in names] for row in rows))
    return text.getvalue()


def _format_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.9g}" if isinstance(value, float) else quote_cell(value)


def safe_file_name(text: str) -> str:
    """One path component that is legal on Windows, macOS and Linux."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", unicodedata.normalize("NFC", text))
    name = re.sub(r"^\.|[. ]$", "_", name.encode()[:200].decode(errors="ignore"))
    name = f"_{name}" if not name or _RESERVED.fullmatch(name) else name
    return os.fsdecode(name.encode())


def distinct_file_names(texts: Iterable[str]) -> list[str]:
    """Safe names that differ from each other, even where the file system ignores case."""
    taken: set[str] = set()
    names = []
    for text in texts:
        name = next(name for name in numbered_names(text) if name.casefold() not in taken)
        taken.add(name.casefold())
        names.append(name)
    return names


def numbered_names(text: str, suffix: str = "") -> Iterator[str]:
    """'leaf.jpg', 'leaf-2.jpg', 'leaf-3.jpg', ..."""
    stem = safe_file_name(text)
    yield stem + suffix
    yield from (f"{stem}-{number}{suffix}" for number in itertools.count(2))


def save_beside_others(content: bytes, folder: Path, name: str) -> Path:
    """Save under `name` or a numbered twin, never over a file. An equal file there is enough."""
    draft = folder / f"{DRAFT}-{uuid.uuid4().hex}"
    with writing_to(folder):
        folder.mkdir(exist_ok=True)
        for candidate in numbered_names(Path(name).stem, Path(name).suffix):
            target = folder / candidate
            if holds(target, content):
                break
            if not os.path.lexists(target):
                try:
                    draft.write_bytes(content)
                    if _take_name(draft, target):
                        break
                finally:
                    draft.unlink(missing_ok=True)
    return target


@contextmanager
def drafts_in(folder: Path) -> Iterator[Path]:
    """A hidden folder for files that are too large to make in memory. It goes with what is left."""
    drafts = folder / f"{DRAFT}-{uuid.uuid4().hex}"
    with writing_to(folder):
        drafts.mkdir(parents=True)
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


def keep_beside_others(drafts: Mapping[str, Path], folder: Path, stem: str) -> Path:
    """As `save_beside_others`, for drafts by suffix, which get one number. Gives the first."""
    with writing_to(folder):
        for name in numbered_names(stem):
            pairs = [(draft, folder / f"{name}{suffix}") for suffix, draft in drafts.items()]
            new = [pair for pair in pairs if not (pair[1].is_file() and filecmp.cmp(*pair, False))]
            is_free = not any(os.path.lexists(target) for _, target in new)
            # The first comes last, so that a shapefile is never there without its companions.
            if is_free and all(_take_name(*pair) for pair in reversed(new)):
                break
    return pairs[0][1]


def _take_name(draft: Path, target: Path) -> bool:
    """Unlike a rename, a hard link fails if another process has just taken the name."""
    try:
        target.hardlink_to(draft)
    except OSError:
        if os.path.lexists(target):
            return False
        draft.rename(target)
    return True


def holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return (
            path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
        )
    return False


def places_of_run(given: Path, resolved: Path) -> Iterator[Path]:
    """Where a run may be now that was in the folder `given`, whose real path was `resolved`."""
    yield from (given, resolved)
    yield from sorted(resolved.glob(f"{EARLIER}/*"))


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name; memory cards and some network drives have no hard links."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
