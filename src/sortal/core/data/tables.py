"""CSV, TSV and xlsx files, as spreadsheets and people save them, as rows of text."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sortal.core.data.labels import plain_word
from sortal.core.data.sources import FileSource, read_bytes
from sortal.core.errors import SortalError, UnreadableError, some
from sortal.core.files import unquote_cell

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm")
MAX_WORKBOOK_BYTES = 2**30
MAX_CELL_LINES = 5

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251"]
"""A table has too few words to tell more apart: with Windows-1250 here, 'maïs' becomes 'maďs'."""
_NEEDS_CLEANING = re.compile(r"[\s'\ufeff\u200b]")

Row = tuple[int, list[str]]
"""A row's number in the file, counted from 1, and its cells."""


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    rows: list[Row]
    """As wide as the header."""
    encoding: str = ""
    """Empty for a workbook or a data frame."""

    def column(self, name: str) -> list[str]:
        index = self.header.index(name)
        return [cells[index] for _, cells in self.rows]

    def find(self, usual_names: tuple[str, ...]) -> str | None:
        """The column with the first of these names, however it is capitalised or spaced."""
        for usual in usual_names:
            found = [name for name in self.header if plain_word(name) == usual]
            if len(found) > 1:
                raise SortalError(f"{self.name} has two columns named {found[0]!r}. Rename one.")
            if found:
                return found[0]
        return None

    def require(self, name: str, flag: str) -> str:
        found = name if self.header.count(name) == 1 else self.find((plain_word(name),))
        if found is None:
            raise SortalError(
                f"{flag}: {self.name} has no column {name!r}. It has {some(self.header, 12)}."
            )
        return found


@dataclass(frozen=True)
class Rows:
    """An iterator over a file's rows, which knows how their text was encoded."""

    rows: Iterator[Row]
    encoding: str = ""

    def __iter__(self) -> Iterator[Row]:
        return self.rows

    def __next__(self) -> Row:
        return next(self.rows)


def decode(content: bytes, name: str) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    from charset_normalizer import from_bytes

    # Tables are no prose: none is too messy to be text, and its few words may be anywhere.
    readings = from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        threshold=float("inf"),
        chunk_size=64,
        steps=min(max(1, len(content) // 64 - 1), 500),
        preemptive_behaviour=False,
    )
    best = min(
        readings,
        key=lambda one: ("utf_8" not in one.could_be_from_charset, one.chaos),
        default=None,
    )
    if best is None or "\0" in (text := str(best)):
        raise SortalError(f"{name} is not text. Save it as CSV in UTF-8, or as .xlsx.")
    return text, best.encoding.replace("_", "-")


def decode_text(content: bytes, name: str) -> str:
    return decode(content, name)[0]


def read_rows(content: bytes, name: str) -> Rows:
    """The rows that hold anything, with cells trimmed and without trailing empty cells."""
    if content.startswith(b"PK\3\4"):
        return Rows(_trimmed(_workbook_rows(content, name), name))
    text, encoding = decode(content, name)
    return Rows(text_rows(text, name, delimiter_of(text)), encoding)


def clean_cell(cell: str) -> str:
    return unquote_cell(cell.strip(" \t\r\n\xa0\ufeff\u200b"))


def _trimmed(raw: Iterable[Row], name: str) -> Iterator[Row]:
    empty = True
    for number, cells in raw:
        if _NEEDS_CLEANING.search("".join(cells)):  # Spares a large table of numbers the time.
            cells = list(map(clean_cell, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            empty = False
            yield number, cells
    if empty:
        raise SortalError(f"{name} is empty.")


def delimiter_of(text: str) -> str:
    return max(",\t;| ", key=lambda one: _regularity(text[:200_000], one))


def text_rows(text: str, name: str, delimiter: str) -> Iterator[Row]:
    """As `read_rows`, from text."""
    return _trimmed(_text_rows(text, name, delimiter), name)


def _text_rows(text: str, name: str, delimiter: str) -> Iterator[Row]:
    reader, line = _reader(text, delimiter), 0
    try:
        for cells in reader:
            # An unclosed quotation mark swallows the lines after it, separators and all.
            last = cells[-1] if cells else ""
            if (
                last.endswith("\n") and delimiter in last
            ) or reader.line_num > line + MAX_CELL_LINES:
                raise csv.Error
            line = reader.line_num
            yield line, cells
    except csv.Error as error:
        raise SortalError(
            f"{name}, line {line + 1}: a quotation mark is never closed, or a cell is too long. "
            "Mend that line."
        ) from error


def _reader(text: str, delimiter: str) -> Any:
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n|\Z)", text))
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _regularity(text: str, delimiter: str) -> float:
    """The share of rows that a delimiter cuts into the same number of cells, two or more."""
    if delimiter not in text:
        return 0
    try:
        widths = [len(cells) for cells in islice(_reader(text, delimiter), 200) if cells]
    except csv.Error:
        return 0
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0
    share = (split.total() + max(split.values())) / (2 * len(widths))
    # Spaces also occur inside cells, and commas inside numbers and labels.
    return share * {" ": 0.5, ",": 0.999}.get(delimiter, 1)


def _workbook_rows(content: bytes, name: str) -> list[Row]:
    import openpyxl

    try:
        unpacked = sum(info.file_size for info in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise SortalError(f"{name} unpacks to more than the limit of 1 GB. Save it as CSV.")
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = []
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs write wrong ones.
                values = sheet.iter_rows(values_only=True)
                sheets.append([(n, list(map(cell_text, row))) for n, row in enumerate(values, 1)])
    except SortalError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise SortalError(f"{name} is not a readable .xlsx workbook ({error}).") from error
    # A cover sheet or a legend is much shorter than the table.
    sheets.sort(key=lambda rows: -sum(any(cells) for _, cells in rows))
    lengths = [sum(any(cells) for _, cells in rows) for rows in sheets[:2]]
    if len(lengths) == 2 and lengths[1] > max(20, lengths[0] / 10):
        raise SortalError(f"{name} has several sheets of data. Save the one to use as a CSV file.")
    return sheets[0] if sheets else []


def cell_text(value: object) -> str:
    """A spreadsheet's or data frame's value as it would be typed: 3, not 3.0; NaN is blank."""
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else unicodedata.normalize("NFC", str(value))


def make_table(name: str, header: list[str], rows: list[Row], encoding: str = "") -> Table:
    """Line rows up under a header, less repeats of it and comment lines."""
    width = len(header)
    body = []
    for number, cells in rows:
        if cells == header or (cells[0].startswith("# ") and len(cells) < width):
            continue
        if len(cells) > width:
            raise SortalError(
                f"{name}, row {number}: there are {len(cells)} cells under {width} column names. "
                "Name every column, and put quotation marks around a cell that holds the separator."
            )
        body.append((number, cells + [""] * (width - len(cells))))
    if not body:
        raise SortalError(f"{name} has column names but no rows.")
    return Table(name, header, body, encoding)


def rows_of(source: FileSource, name: str) -> Rows:
    try:
        return read_rows(read_bytes(source), name)
    except UnreadableError as error:
        raise SortalError(f"Cannot read {name}: {error}.") from error
