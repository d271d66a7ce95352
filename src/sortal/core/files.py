"""Writing files safely: whole or not at all, never over another, and inert in spreadsheets."""

import csv
import io
import itertools
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from sortal.core.errors import SortalError

PathLike = str | os.PathLike[str]

OUTPUT_MARKER = ".sortal-output"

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
        raise SortalError(
            f"Cannot write to {path}: {error.strerror or error}. "
            "Choose another place, or make room there."
        ) from error


@contextmanager
def atomic_text(path: Path) -> Iterator[IO[str]]:
    """A text file that replaces `path` only once it is complete."""
    draft = path.with_name(f".{path.name}.draft")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def locked(lock_file: Path, guarded: Path) -> Iterator[None]:
    """Refuse at once if another process is writing to `guarded`. A kill releases the lock."""
    from filelock import FileLock, Timeout

    lock = FileLock(lock_file)
    with writing_to(guarded):
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise SortalError(
                f"Another run is writing to {guarded}. Wait for it, or choose another --out."
            ) from error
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
    """Rows that all have the first one's keys."""
    text = io.StringIO()
    write_csv(text, list(rows[0]), (list(row.values()) for row in rows))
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
    with writing_to(folder):
        folder.mkdir(exist_ok=True)
        for candidate in numbered_names(Path(name).stem, Path(name).suffix):
            target = folder / candidate
            try:
                with target.open("xb") as stream:
                    stream.write(content)
                break
            except FileExistsError:
                same_size = target.is_file() and target.stat().st_size == len(content)
                if same_size and target.read_bytes() == content:
                    break
    return target


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name; memory cards and some network drives have no hard links."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)
