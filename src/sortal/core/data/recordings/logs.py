"""Logs in text, read a block at a time. A bad line becomes a step without values."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from sortal.core.data.numbers import (
    BLOCK_CHARACTERS,
    is_text,
    parse_lines,
    parse_numbers,
    with_decimal_points,
)
from sortal.core.data.recordings.clocks import seconds_in, stated_rate
from sortal.core.data.recordings.log_columns import HEAD_ROWS, Codes, Log
from sortal.core.data.recordings.recording import Hints
from sortal.core.data.roles import TableUse
from sortal.core.data.sources import FileSource, ZipMember
from sortal.core.data.step_columns import StepColumns, find_steps
from sortal.core.data.tables import clean_cell
from sortal.core.data.texts import chunks_of, peek_text, size_of, text_of
from sortal.core.errors import UnreadableError

_HEAD_BYTES = 2**19
_WIDEST = 1000
_FEW_LINES = 64
_MARKED_LINES = re.compile(r"(\n[^;\n]+,[^;\n]+,[^;\n]+;){3}$")
"""Cells are parted by commas, and a semicolon ends each line."""

Converters = dict[int, Callable[[str], float]]


class TextLog(Log):
    def __init__(self, source: FileSource, name: str, hints: Hints) -> None:
        text = peek_text(_without_zeros(source), name, _HEAD_BYTES)
        if text.content.count(text.delimiter, text.content.rfind("\n") + 1) > _WIDEST:
            raise UnreadableError("has a signal in each row, not a row for each time step")
        self._has_line_marks = bool(_MARKED_LINES.search(text.content[-2000:]))
        if self._has_line_marks:
            text = replace(text, content=_without_line_marks(text.content), delimiter=",")
        found = find_steps(text)
        self.top = list(islice(text.rows(), _FEW_LINES))
        self._source, self._name, self._encoding = source, name, text.encoding
        self._first_row, self._width = found.first_row, found.full_width
        self._delimiter = found.text.delimiter
        self._has_decimal_commas = found.text.delimiter != text.delimiter
        self._header, self._numeric = [one for one in found.header if one], found.shape.numeric
        typical = [*found.shape.typical, *[""] * self._width]
        others = [at for at in range(self._width) if at not in self._numeric]
        self._dates = [at for at in others if not math.isnan(seconds_in(typical[at]))]
        self._texts = [at for at in others if at not in self._dates]

        codes: Codes = {at: {"": 0} for at in self._texts}
        lines = found.text.content[found.offset :].split("\n", HEAD_ROWS)[:HEAD_ROWS]
        values = self._parse("\n".join(lines), self._converters(codes))
        if not len(values):
            raise UnreadableError("holds no rows of numbers; give a column for each channel")
        # A delimiter at the end of each line makes no column.
        used = max(at for at in range(self._width) if len(codes.get(at, "  ")) > 1 or at == 0) + 1
        used = max(used, len(self._header))
        texts = {at: list(own) for at, own in codes.items() if at < used}
        head = StepColumns(found.header[:used], values[:, :used], texts, found.first_row, [])
        rate = stated_rate(text.content[: found.offset]) or hints.rate
        use = TableUse(name, text.encoding, {})
        self._understand(head, self._dates, replace(hints, rate=rate), use)

    def _blocks(self, codes: Codes) -> Iterator[np.ndarray]:
        converters = self._converters(codes)
        try:
            with self._opened() as file:
                for _ in islice(file, self._first_row - 1):
                    pass
                while block := file.read(BLOCK_CHARACTERS) + file.readline(BLOCK_CHARACTERS):
                    block = block.replace(",", ".") if self._has_decimal_commas else block
                    block = _without_line_marks(block) if self._has_line_marks else block
                    yield self._parse(block.removeprefix("\ufeff").rstrip("\n\x1a"), converters)
        except OSError as error:
            raise UnreadableError((error.strerror or str(error)).lower()) from error

    @contextmanager
    def _opened(self) -> Iterator[IO[str]]:
        if not self._encoding:  # A workbook.
            yield io.StringIO(text_of(self._source, self._name).content)
            return
        with io.TextIOWrapper(_binary(self._source), self._encoding, "replace") as file:
            yield file

    def _converters(self, codes: Codes) -> Converters:
        converters: Converters = dict.fromkeys(self._texts, lambda _: 0)
        converters |= dict.fromkeys(self._dates, seconds_in)
        return converters | {at: _coder(own) for at, own in codes.items()}

    def _parse(self, block: str, converters: Converters) -> np.ndarray:
        return self._lines(with_decimal_points(block, self._delimiter).split("\n"), converters)

    def _lines(self, lines: list[str], converters: Converters) -> np.ndarray:
        """By the compiled parser; where that refuses, in parts, so that few lines go slowly."""
        values = parse_lines(lines, self._delimiter, np.float64, converters)
        if values is not None and values.shape[1] == self._width:
            return values
        if len(lines) <= _FEW_LINES:
            rows = [row for line in lines if (row := self._row(line, converters)) is not None]
            return np.array(rows, np.float64).reshape(-1, self._width)
        size = max(_FEW_LINES, len(lines) // 32)
        starts = range(0, len(lines), size)
        return np.concatenate([self._lines(lines[at : at + size], converters) for at in starts])

    def _row(self, line: str, converters: Converters) -> list[float] | None:
        """None for a line that is no step: a blank one, a remark, or the header again."""
        try:
            cells = next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=True), [])
        except csv.Error:
            return [math.nan] * self._width
        cells = list(map(clean_cell, cells))
        filled = [cell for cell in cells if cell]
        if not filled or filled == self._header or (line[:1] == "#" and not line[1:2].isupper()):
            return None
        if any(cells[self._width :]) or len(cells) < self._numeric[-1]:
            return [math.nan] * self._width
        cells = [*cells, *[""] * self._width][: self._width]
        numbers = {at: _number(cell) for at, cell in enumerate(cells) if at not in converters}
        if numbers and all(map(math.isnan, numbers.values())):
            return [math.nan] * self._width
        return [numbers[at] if at in numbers else converters[at](c) for at, c in enumerate(cells)]


def _without_zeros(source: FileSource) -> FileSource:
    """A logger that loses power leaves a run of zero bytes, which spoils only its own line."""
    start = next(chunks_of(source), b"") if size_of(source) else b""
    is_spoilt = 0 < start.count(0) < len(start) / 4 and not start.startswith(b"PK")
    return start.replace(b"\0", b"x") if is_spoilt else source


def _without_line_marks(text: str) -> str:
    return text.replace(";\n", "\n").removesuffix(";")


def _binary(source: FileSource) -> IO[bytes]:
    if isinstance(source, ZipMember):
        return source.archive.open(source.info)
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def _coder(codes: dict[str, int]) -> Callable[[str], float]:
    known: dict[str, int] = {}

    def code(cell: str) -> float:
        if cell not in known:
            known[cell] = codes.setdefault(clean_cell(cell), len(codes))
        return known[cell]

    return code


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        pass
    try:
        return math.nan if not cell or is_text(cell) else float(parse_numbers([cell])[0])
    except UnreadableError:
        return math.nan
