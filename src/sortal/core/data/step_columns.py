"""Text with a row per time step, as columns of numbers: where they start, and what they hold."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice, takewhile

import numpy as np

from sortal.core.data.numbers import (
    BLOCK_CHARACTERS,
    is_number,
    is_text,
    parse_lines,
    parse_numbers,
    with_decimal_points,
)
from sortal.core.data.tables import Row
from sortal.core.data.texts import Text
from sortal.core.errors import UnreadableError

_PEEK_ROWS = 200
_MOST_FOOTER_ROWS = 5
_UNIT = re.compile(r"[\[(].*[\])]|[mµμunk]?[sVAgT]|sec(onds?)?|(micro|milli)?volts?|°.?|.+/.+")


@dataclass(frozen=True)
class StepColumns:
    header: list[str]
    """Empty where the columns have no names."""
    values: np.ndarray
    """(steps, columns). A column of text holds positions in its `texts`."""
    texts: dict[int, list[str]]
    first_row: int
    skipped: list[int]
    """The numbers of the blank lines and remarks among the steps."""

    def row_number(self, step: int) -> int:
        number = self.first_row + step
        for skipped in self.skipped:
            number += skipped <= number
        return number

    def cell(self, column: int, value: float) -> str:
        if column in self.texts:
            return self.texts[column][int(value)]
        return "" if np.isnan(value) else f"{value:.15g}"


@dataclass(frozen=True)
class _Shape:
    """What a row of data looks like."""

    typical: list[str]
    numeric: list[int]

    def fits(self, cells: list[str]) -> bool:
        own = [cells[index] for index in self.numeric if index < len(cells)]
        if not any(map(is_number, own)) or is_text(own[0]) or cells[0].startswith("#"):
            return False
        # 'Sample rate,512' is no row of data beside '10:00:01,3.5'.
        return self.typical[0][:1].isdigit() <= (cells[0][:1].isdigit() or 0 in self.numeric)

    def is_spoilt(self, cells: list[str]) -> bool:
        """A row of data with a bad first cell, which must not pass for a line on top."""
        numbers = [cell for cell in cells[1:] if is_number(cell)]
        is_measured = len(numbers) > 1 or (len(numbers) == 1 and not cells[0][:1].isalpha())
        is_header = cells[0].replace("_", "").replace(" ", "").isalpha() and all(
            map(str.isdigit, numbers)
        )
        is_remark = cells[0].startswith("# ")
        return len(cells) == len(self.typical) and is_measured and not (is_header or is_remark)


@dataclass(frozen=True)
class Steps:
    """Where a text's rows of numbers start, and what they look like."""

    text: Text
    """With decimal points, if its one column had commas."""
    offset: int
    first_row: int
    shape: _Shape
    width: int
    full_width: int
    """With any blank cells at the end."""
    header: list[str]


def find_steps(text: Text) -> Steps:
    """Lines about the recording may stand on top."""
    peeked = list(islice(text.rows(), _PEEK_ROWS))
    if text.delimiter == "," and _has_decimal_commas(peeked):
        remarks = {number for number, cells in peeked if len(cells) > 1 and is_text(cells[0])}
        text = replace(text, content=text.content.replace(",", "."), delimiter="\t")
        peeked = [row for row in islice(text.rows(), _PEEK_ROWS) if row[0] not in remarks]
        peeked = [row for row in peeked if not (row[1][0][-1] == "." and is_text(row[1][0]))]
    shape = _shape_of(peeked)
    start = next((i for i, (_, cells) in enumerate(peeked) if shape.fits(cells)), None)
    if start is None:
        raise UnreadableError("holds no rows of numbers; give a column for each channel")
    while start and shape.is_spoilt(peeked[start - 1][1]):
        start -= 1
    width = max(len(shape.typical), shape.numeric[-1] + 1)
    widest = max(len(cells) for _, cells in peeked[start:] if shape.fits(cells))
    if _is_pandas_header(peeked[start:]):
        peeked, start = peeked[start + 1 :], 0
    first_row = peeked[start][0]
    offset = 0
    for _ in range(first_row - 1):
        if not (offset := text.content.find("\n", offset) + 1):
            raise UnreadableError("has a quotation mark that is never closed")

    first_line = text.content[offset : offset + BLOCK_CHARACTERS].partition("\n")[0]
    blank = len(first_line) - len(first_line.rstrip(text.delimiter.strip(" ")))
    full_width = max(width, widest, len(peeked[start][1]) + blank)
    header = _header([cells for _, cells in peeked[:start]], width, full_width)
    names = [*header, *[""] * (full_width - len(header))]
    return Steps(text, offset, first_row, shape, width, full_width, names if header else [])


def read_step_columns(text: Text, is_wanted: Callable[[str], bool]) -> StepColumns:
    """Columns of text are read only if wanted."""
    found = find_steps(text)
    width, full_width, first_row = found.width, found.full_width, found.first_row
    names = found.header or [""] * full_width
    codes: dict[int, dict[str, int]] = {
        i: {"": 0} for i in range(full_width) if i not in found.shape.numeric
    }
    converters = {
        i: _coder(own) if is_wanted(names[i]) else _ignored if names[i] or i < width else _blank
        for i, own in codes.items()
    }
    values, skipped = _read_body(
        found.text, found.offset, first_row, found.shape, full_width, converters
    )
    texts = {index: list(own) for index, own in codes.items()}
    return StepColumns(found.header, values, texts, first_row, skipped)


def _has_decimal_commas(peeked: list[Row]) -> bool:
    """Whether '897,358' in each line is one number, and not two channels."""
    body = list(takewhile(lambda row: is_number(row[1][0]), peeked[::-1][_MOST_FOOTER_ROWS:]))
    lines = [",".join(cells) for _, cells in body]
    pairs = [cells for _, cells in body if len(cells) == 2]
    if not pairs or not all(re.fullmatch(r"-?(0|[1-9]\d*)(,\d+)?", line) for line in lines):
        return False
    if any(whole == "-0" or re.match(r"0\d", rest) for whole, rest in pairs):
        return True
    above = peeked[: max(0, len(peeked) - _MOST_FOOTER_ROWS - len(body))]
    wholes = [int(whole) for whole, _ in pairs]
    if len(set(np.diff(wholes))) == 1 < len(set(wholes)):
        return False  # A counter.
    if above and len(above[-1][1]) == 2:
        return False
    if len(pairs) < 0.97 * len(body):
        return True
    digits = {rest for _, rest in pairs}
    if len(digits) > 7 and max(map(len, digits)) == 1:
        if above:
            return True
        raise UnreadableError(
            f"the comma in {lines[-1]!r} may mark decimals or part two channels; "
            "add a first line that names each channel"
        )
    return False


def _shape_of(peeked: list[Row]) -> _Shape:
    rows = [cells for _, cells in peeked if any(map(is_number, cells))]
    rows = rows[len(rows) // 2 :: len(rows) // 40 + 1]
    said = Counter(i for cells in rows for i, cell in enumerate(cells) if is_text(cell))
    numbers = Counter(i for cells in rows for i, cell in enumerate(cells) if is_number(cell))
    return _Shape(rows[0] if rows else [""], sorted(i for i in numbers if numbers[i] >= said[i]))


def _is_pandas_header(rows: list[Row]) -> bool:
    names = [cell for cell in rows[0][1] if cell]
    is_count = names == list(map(str, range(len(names)))) and len(names) > 1 and len(rows) > 1
    return is_count and all("." in cell for cell in rows[1][1][-len(names) :])


def _header(above: list[list[str]], width: int, full_width: int) -> list[str]:
    """Of the rows just above the numbers, that with the names; one of units may follow it."""
    near = list(takewhile(lambda cells: width <= len(cells) <= full_width, reversed(above)))
    near = near or [cells for cells in above if len(cells) == width > 2]
    if width > 2:
        return near[-1] if near else []
    named = (cells for cells in near if not all(_UNIT.fullmatch(cell) for cell in cells if cell))
    return next(named, near[-1] if near else [])


def _coder(codes: dict[str, int]) -> Callable[[str], float]:
    return lambda cell: codes.setdefault(cell.strip(), len(codes))


def _ignored(_cell: str) -> float:
    return 0


def _blank(cell: str) -> float:
    if cell.strip():
        raise ValueError(cell)
    return 0


def _read_body(
    text: Text,
    offset: int,
    number: int,
    shape: _Shape,
    width: int,
    converters: dict[int, Callable[[str], float]],
) -> tuple[np.ndarray, list[int]]:
    """The numbers from `offset` on, where row `number` starts, and the rows that were skipped."""
    content = text.content
    dtype = np.float32 if width == 1 else np.float64  # Times need the digits.
    most = min(content.count("\n", offset) + 1, len(content) // len(shape.numeric) + 1)
    values: np.ndarray = np.empty((most, width), dtype)
    filled, skipped = 0, []
    while offset < len(content):
        end = content.find("\n", offset + BLOCK_CHARACTERS)
        end = len(content) if end < 0 else end
        block = with_decimal_points(content[offset:end], text.delimiter)
        lines = block.split("\n")
        found = parse_lines(lines, text.delimiter, dtype, converters)
        if found is None or found.shape[1] != width:
            rows = _steps_among(replace(text, content=block), number, shape, end == len(content))
            found = _parse_cells(rows, width, converters)
            skipped += sorted(set(range(number, number + len(lines))) - {n for n, _ in rows})
        if filled + len(found) > most:
            raise UnreadableError("has a gap: most of its cells are blank")
        values[filled : filled + len(found)] = found
        filled, number, offset = filled + len(found), number + len(lines), end + 1
    return values[:filled], skipped


def _steps_among(block: Text, number: int, shape: _Shape, is_last: bool) -> list[Row]:
    """Less remarks, a repeated header and a footer."""
    rows = [
        (number + own - 1, cells)
        for own, cells in (block.rows() if block.content.strip(f" \n{block.delimiter}") else ())
        if not re.match("#(?![A-Z])", cells[0])
        and not (len(cells) > 1 and all(is_text(cell) for cell in cells if cell))
    ]
    for _ in range(_MOST_FOOTER_ROWS * is_last):
        if rows and not shape.fits(rows[-1][1]):
            rows.pop()
    return rows


def _parse_cells(
    rows: list[Row], width: int, converters: dict[int, Callable[[str], float]]
) -> np.ndarray:
    """The slow way, which reads blanks and unusual numbers, and can name a bad cell."""
    values = np.empty((len(rows), width))
    for number, cells in rows:
        if len(cells) > width or any(
            converters.get(index) is _blank for index, cell in enumerate(cells) if cell
        ):
            raise UnreadableError(f"row {number} has more cells than the rows above it")
    for index in range(width):
        column = [cells[index] if index < len(cells) else "" for _, cells in rows]
        try:
            convert = converters.get(index)
            values[:, index] = list(map(convert, column)) if convert else parse_numbers(column)
        except UnreadableError as error:
            bad = (row[0] for row, cell in zip(rows, column, strict=True) if is_text(cell))
            where = f", in row {number}" if (number := next(bad, 0)) else ""
            raise UnreadableError(f"{error}{where}") from error
    return values
