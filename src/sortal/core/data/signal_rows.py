"""Parting the rows of a table into their signals and their other cells."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sortal.core.data.columns import LABEL_NAMES
from sortal.core.data.labels import plain_word
from sortal.core.data.numbers import is_number, parse_numbers
from sortal.core.data.options import DataOptions
from sortal.core.data.sample_columns import KNOWN_NAMES, find_header, named_columns, sample_order
from sortal.core.data.signals import row_signals
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.data.step_roles import role_by_name
from sortal.core.data.tables import Row, Table, clean_cell
from sortal.core.data.texts import Text
from sortal.core.errors import SortalError, UnreadableError

_PEEK_ROWS = 40
_JOINER = "\x1f"
_LEAST_COUNTED_ROWS = 6
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average)\b", re.IGNORECASE)

Line = tuple[int, str]


@dataclass(frozen=True)
class SignalRows:
    """A file's signals, beside the table of its other cells."""

    table: Table
    signals: list[Signal | Unavailable]
    samples: Sequence[str] = ()
    """The names of the columns of samples, in the order of time."""
    notes: Sequence[str] = ()


class Expected(NamedTuple):
    steps: int | None
    label_column: str | None


def split_rows(
    text: Text, options: DataOptions, model: Expected | None, learnt: Sequence[str]
) -> SignalRows:
    """`learnt` names the columns of samples that training had, where they had no numbers."""
    peeked = list(islice(text.rows(), _PEEK_ROWS))
    header, start = find_header(text.name, peeked)
    peeked = peeked[start:]
    lines, mark = _lines(text, peeked[0][0], header)
    named = named_columns(header, peeked, options)
    places = [index for index in range(len(header)) if index not in named]
    notes = []
    if order := sample_order(text.name, [header[i] for i in places], learnt if header else ()):
        moved = dict(zip(places, (places[index] for index in order), strict=True))
        sources = [moved.get(index, index) for index in range(len(header))]
        header = [header[index] for index in sources]
        lines = [(number, _reordered(line, mark, sources)) for number, line in lines]
        notes.append(
            f"The columns of samples in {text.name} were out of order, and are read as "
            f"{', '.join(header[index] for index in places[:3])} and so on."
        )
    flagged = plain_word(options.label_column or "")
    if not any(_may_be_label(name, flagged) for name in named.values()):
        named |= _unnamed_columns(text.name, lines, mark, named, len(header), options, model)

    rows, samples, faults = _part(lines, mark, named, len(header))
    signals = [faults.get(row, one) for row, one in enumerate(row_signals(samples, mark))]
    ends = {index % len(header) for index in named} if header else set()
    names = [name for index, name in enumerate(header) if index not in ends]
    table = Table(text.name, list(named.values()), rows, text.encoding)
    return SignalRows(table, signals, names, notes)


def _may_be_label(name: str, flagged: str) -> bool:
    word = plain_word(name)
    is_other = word in KNOWN_NAMES or role_by_name(name) == "time"
    return word in LABEL_NAMES or (word == flagged != "") or not is_other


def _lines(text: Text, first: int, header: list[str]) -> tuple[list[Line], str]:
    """The rows from number `first` on, uncut, and the mark between their cells."""
    mark = text.delimiter
    raw = text.content.split("\n")[first - 1 :]
    if any('"' in line for line in raw):
        mark = _JOINER
        lines = [(number, mark.join(cells)) for number, cells in text.rows() if number >= first]
    elif mark == " ":
        mark = _JOINER
        lines = [(number, mark.join(line.split())) for number, line in enumerate(raw, first)]
    else:
        lines = [(number, line.rstrip(f" \t\xa0{mark}")) for number, line in enumerate(raw, first)]

    def is_signal(line: str) -> bool:
        """Not a repeated header, a remark or a footer."""
        start = line[:200].split(mark, 3)
        if len(start) < 3 and len(line) < 200:
            return is_number(clean_cell(start[-1]))
        if line.startswith("# "):
            return False
        is_like = [clean_cell(cell) for cell in start[:2]] == header[:2] if header else False
        return not (is_like and [clean_cell(cell) for cell in line.split(mark)] == header)

    lines = [(number, line) for number, line in lines if is_signal(line)]
    while len(lines) > 1 and (total := _TOTAL.match(lines[-1][1])):
        if any(line.startswith(total[0]) for _, line in lines[:-1]):
            break  # A class of that name.
        lines.pop()
    return lines, mark


def _reordered(line: str, mark: str, sources: list[int]) -> str:
    cells = line.split(mark)
    cells += [""] * (len(sources) - len(cells))
    return mark.join([*(cells[index] for index in sources), *cells[len(sources) :]])


def _unnamed_columns(
    name: str,
    lines: list[Line],
    mark: str,
    named: dict[int, str],
    header_width: int,
    options: DataOptions,
    model: Expected | None,
) -> dict[int, str]:
    """A counter, an id and a label at the ends of the rows, which no header names."""
    skip = next(index for index in range(len(named) + 1) if index not in named)

    def column(index: int) -> list[str]:
        return [_cell(line, mark, index).strip() for _, line in lines]

    first, last = column(skip), column(-1)
    widths = Counter(line.count(mark) + 1 for _, line in lines[:_PEEK_ROWS])
    width = max(widths.most_common(1)[0][0], header_width) - len(named) if lines else 0
    found = {}
    is_counted = not header_width and _counts_rows(first) and options.label_column != "first"
    if is_counted and model and model.steps:
        has_label = model.label_column == "last" and all(map(_is_code, last))
        is_counted = width - has_label > model.steps
    if is_counted:
        found, first, skip, width = {skip: "index"}, column(skip + 1), skip + 1, width - 1
    asked = options.label_column
    if model is not None:
        asked = model.label_column
        if model.steps is None:
            at_end = first if asked == "first" else last
            is_labelled = bool(asked) and all(map(_is_code, at_end[:_PEEK_ROWS]))
        else:
            is_labelled = width > model.steps
        if not is_labelled:
            return found
    # The label is at one end, and only all the rows together can say which.
    return found | _label_at_an_end(name, Counter(first), Counter(last), skip, asked)


def _cell(line: str, mark: str, index: int) -> str:
    if index == -1:
        return line[line.rfind(mark) + 1 :]
    return line[: 200 * (index + 1)].split(mark, index + 1)[: index + 1][-1]


def _counts_rows(cells: list[str]) -> bool:
    if len(cells) < _LEAST_COUNTED_ROWS or not (cells[0].isascii() and cells[0].isdigit()):
        return False
    return all(cell == str(n) for n, cell in enumerate(cells, int(cells[0][:18])))


def _label_at_an_end(
    name: str, first: Counter[str], last: Counter[str], skip: int, asked: str | None
) -> dict[int, str]:
    ends, position, rows = {"first": first, "last": last}, {"first": skip, "last": -1}, last.total()
    few = [end for end, cells in ends.items() if 1 < len(cells) <= max(2, rows * 0.6)]
    has_ids = len(first) == rows > 3 and _share(first, _is_text) > 0.5
    found = {skip: "id"} if has_ids and asked != "first" else {}
    if asked is None:
        likely = [end for end in few if _share(ends[end], _is_text) > 0.5]
        likely = likely or [end for end in few if _share(ends[end], _is_whole) > 0.95]
        if len(likely) != 1:
            raise SortalError(
                f"{name}: {'both' if likely else 'neither of'} the first and the last column "
                f"{'could be' if likely else 'looks like'} the label. "
                "Say which with --label-column first or --label-column last."
            )
        asked = likely[0]
    elif asked not in position:
        raise SortalError(f"--label-column: {name} has no column {asked!r}. Use first or last.")
    return found | {position[asked]: asked}


def _share(cells: Counter[str], test: Callable[[str], bool]) -> float:
    return sum(times for cell, times in cells.items() if test(cell)) / max(1, cells.total())


def _is_text(cell: str) -> bool:
    return bool(cell) and not is_number(cell)


def _is_whole(cell: str) -> bool:
    try:
        return not cell or (is_number(cell) and float(parse_numbers([cell])[0]).is_integer())
    except UnreadableError:  # 1,250 may be either.
        return False


def _is_code(cell: str) -> bool:
    return _is_whole(cell) or _is_text(cell)


def tidy_label(cell: str) -> str:
    """The class written 1.0000000e+00 is class 1; 007 stays 007."""
    if re.search("[.,eE]", cell) and _is_whole(cell):
        return str(int(parse_numbers([cell])[0]))
    return cell


def _part(
    lines: list[Line], mark: str, named: dict[int, str], width: int
) -> tuple[list[Row], list[str], dict[int, Unavailable]]:
    """Each row's named cells, the text of its samples, and the faults by position."""
    lead = next(index for index in range(len(named) + 1) if index not in named)
    rest = sorted(index for index in named if not 0 <= index < lead)
    trails = rest == [-1] or rest == list(range(width - len(rest), width))
    rows, samples, faults = [], [], {}
    tidy: dict[str, str] = {}
    for row, (number, line) in enumerate(lines):
        cells = line.split(mark, lead) if lead else [line]
        extra = line.count(mark) + 1 - width if width and rest else 0
        if trails and not extra and len(cells) > lead and mark in cells[-1][1:]:
            # Cut only the ends off, and leave the samples to the compiled parser.
            text, *end = cells.pop().rsplit(mark, len(rest))
            said = dict(zip([*range(lead), *rest], cells + end, strict=False))
        else:
            cells = line.split(mark)
            cells += [""] * (width - len(cells))
            said = {index: cells[index] for index in named if index < len(cells)}
            taken = {index % len(cells) for index in said}
            text = mark.join(cell for index, cell in enumerate(cells) if index not in taken)
        own = [said.get(index, "") for index in named]
        for cell in own:
            if cell not in tidy:
                tidy[cell] = tidy_label(clean_cell(cell))
        label = tidy[said[-1]] if -1 in said else ""
        if not label.isalnum() and is_number(label) and not _is_whole(label):
            faults[row] = Unavailable(f"ends in {label}, not in a label; is the row cut off?")
        elif extra > 0 and -1 not in named:
            faults[row] = Unavailable(f"has {width + extra} cells under {width} column names")
        rows.append((number, [tidy[cell] for cell in own]))
        samples.append(text.rstrip(mark))
    return rows, samples, faults
