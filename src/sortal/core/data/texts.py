"""A table's text left uncut for a compiled parser, and looks at files too large to read."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sortal.core.data.sources import MAX_FILE_BYTES, FileSource, ZipMember, read_bytes
from sortal.core.data.tables import Row, decode, delimiter_of, read_rows, text_rows
from sortal.core.errors import SortalError, UnreadableError

_CHUNK_BYTES = 2**21
_WORKBOOK = b"PK\3\4"


@dataclass(frozen=True)
class Text:
    name: str
    content: str
    """Lines end in a line feed, but for the last."""
    delimiter: str
    encoding: str = ""

    def rows(self) -> Iterator[Row]:
        return text_rows(self.content, self.name, self.delimiter)


def text_of(source: FileSource, name: str) -> Text:
    try:
        content = read_bytes(source)
    except UnreadableError as error:
        raise SortalError(f"Cannot read {name}: {error}.") from error
    if content.startswith(_WORKBOOK):
        return text_from_rows(name, list(read_rows(content, name)))
    text, encoding = decode(content, name)
    del content
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip(" \n\x1a")
    return Text(name, text, delimiter_of(text), encoding)


def text_from_rows(name: str, rows: list[Row]) -> Text:
    """Rows keep their numbers."""
    written, line = io.StringIO(), 1
    writer = csv.writer(written, delimiter="\t", lineterminator="\n")
    for number, cells in rows:
        written.write("\n" * (number - line))
        writer.writerow(" ".join(cell.split()) for cell in cells)
        line = number + 1
    return Text(name, written.getvalue().rstrip("\n"), "\t")


def size_of(source: FileSource) -> int:
    """In bytes; 0 for a file that cannot be read, which reading it will name."""
    if isinstance(source, bytes):
        return len(source)
    try:
        size = source.info.file_size if isinstance(source, ZipMember) else source.stat().st_size
    except OSError:
        return 0
    return size if size <= MAX_FILE_BYTES else 0


def _is_past_the_limit(source: FileSource) -> bool:
    return isinstance(source, Path) and source.is_file() and source.stat().st_size > MAX_FILE_BYTES


def chunks_of(source: FileSource) -> Iterator[bytes]:
    """A large file's bytes, a little at a time."""
    try:
        with (
            source.open("rb")
            if isinstance(source, Path)
            else io.BytesIO(read_bytes(source)) as file
        ):
            yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
    except OSError as error:
        raise UnreadableError((error.strerror or str(error)).lower()) from error


def peek_text(source: FileSource, name: str, most: int = _CHUNK_BYTES) -> Text:
    """The start of a large file, or the whole of a small one."""
    is_small = size_of(source) <= most and not _is_past_the_limit(source)
    if is_small or (start := next(chunks_of(source))[:most]).startswith(_WORKBOOK):
        return text_of(source, name)
    # A line feed is followed by up to three zeros in UTF-16 and UTF-32.
    end = start.rfind(b"\n", most // 2) + 1 or len(start)
    return text_of(start[: end + -end % 4 if b"\0" in start[:4] else end], name)


def peek_rows(source: FileSource, name: str, most: int) -> list[Row]:
    return list(islice(peek_text(source, name).rows(), most))
