"""Tables with a signal in each row: CSV and its kin, and the UCR archive's .ts files."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from sortal.core.data.columns import (
    LABEL_NAMES,
    PATH_NAMES,
    SPLIT_NAMES,
    read_annotations,
)
from sortal.core.data.dataset import Dataset, Example, Part
from sortal.core.data.group_columns import GROUP_NAMES
from sortal.core.data.labels import merge_spellings, part_named, plain_word
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import names_file
from sortal.core.data.signals import as_signal, is_number, parse_numbers, with_usual_channels
from sortal.core.data.sources import Signal, Unavailable, read_bytes
from sortal.core.data.tables import Row, Table, decode_text, rows_of
from sortal.core.errors import SortalError, UnreadableError

SIGNAL_SUFFIXES = (".ts", ".tsv", ".csv", ".txt", ".tab", ".xlsx")
"""In order of preference, for a set that comes in several."""
PEEK_ROWS = 40
_LEAST_COLUMNS = 6
_KNOWN_NAMES = {*LABEL_NAMES, *PATH_NAMES, *SPLIT_NAMES, *GROUP_NAMES, "index", "unnamed0"}


def holds_signals(peeked: list[Row]) -> bool:
    """Whether a table's first rows are mostly numbers, and neither paths nor ticks for labels."""
    cells = [cell for _, row in peeked[len(peeked) // 2 :] for cell in row]
    numbers = [cell for cell in cells if is_number(cell)]
    is_wide = len(numbers) >= _LEAST_COLUMNS * (len(peeked) - len(peeked) // 2)
    are_ticks = all(
        cell in ("0", "1") for _, row in peeked[1:] for cell in row[1:] if is_number(cell)
    )
    is_numeric = is_wide and len(numbers) > 0.6 * len(cells)
    return is_numeric and not are_ticks and not any(map(names_file, cells))


@dataclass(frozen=True)
class SignalRows:
    """A file's signals, beside the table of its other cells."""

    table: Table
    signals: list[Signal | Unavailable]


class Expected(NamedTuple):
    steps: int | None
    label_column: str | None


def read_signal_tables(entries: list[FileEntry], title: str, options: DataOptions) -> Dataset:
    """One table, or one for each part: X_TRAIN.tsv and X_TEST.tsv."""
    examples, side = [], options.label_column
    groups: tuple[str, ...] = ()
    for entry in entries:
        part: Part = part_named(Path(entry.parts[-1]).stem) if len(entries) > 1 else ""
        found = read_signal_rows(entry, replace(options, label_column=side))
        table = found.table
        if table.header[-1:] in (["first"], ["last"]):
            side = table.header[-1]  # A test file of one class could not tell by itself.
        ids = [
            name for name in table.header if plain_word(name) in (*PATH_NAMES, "index", "unnamed0")
        ]
        ids = [name for name in ids if name not in (*options.groups, options.by, side)]
        said = read_annotations(table, replace(options, label_column=side), ids)
        groups = groups or said.group_columns
        examples += [
            Example(f"{entry.name}:{number}", signal, labels, own_part or part, columns)
            for (number, _), signal, labels, own_part, columns in zip(
                table.rows, found.signals, said.labels, said.parts, said.columns, strict=True
            )
        ]
    files = " and ".join(entry.name for entry in entries)
    end = side if side in ("first", "last") else None
    labels_at = f"labels {end}" if end else said.description
    dataset = Dataset(examples, title, f"a signal per row of {files}, {labels_at}", label_end=end)
    dataset = merge_spellings(replace(dataset, group_columns=groups), siblings_differ=False)
    return with_usual_channels(dataset)


def read_signal_rows(
    entry: FileEntry, options: DataOptions, model: Expected | None = None
) -> SignalRows:
    """For a finished model, rows need no labels, and what it expects tells if they have any."""
    if entry.suffix == ".ts":
        return _read_ts(entry)
    rows = rows_of(entry.source, entry.name)
    peeked = list(islice(rows, PEEK_ROWS))
    start = next((i for i, (_, cells) in enumerate(peeked) if _is_data(cells)), None)
    if start is None:
        raise SortalError(f"{entry.name} has no rows of numbers. Give a signal in each row.")
    width = len(peeked[start][1])
    wide = [cells for _, cells in reversed(peeked[:start]) if len(cells) >= width - 1]
    # A row of units may stand between the names and the numbers.
    header = max(wide, key=lambda cells: len(set(cells)), default=[])
    body = chain(peeked[start:], rows)
    named = _named_columns(header, peeked[start:], options)
    unlabelled = {*_KNOWN_NAMES, ""} - {*LABEL_NAMES}
    if any(plain_word(n) not in unlabelled or n == options.label_column for n in named.values()):
        return _split(entry.name, body, named, header)
    if model is not None:
        widths = Counter(max(len(cells), len(header)) - len(named) for _, cells in peeked[start:])
        end = {"first": len(named), "last": -1}.get(model.label_column or "", -1)
        at_end = [cells[end] for _, cells in peeked[start:] if end < len(cells)]
        if model.steps is None:
            is_labelled = model.label_column and all(_is_whole(c) or _is_text(c) for c in at_end)
        else:
            is_labelled = widths.most_common(1)[0][0] > model.steps
        if not is_labelled:
            return _split(entry.name, body, named, header)
        options = replace(options, label_column=model.label_column)
    # The label is at one end, and only all the rows together can say which.
    lines = [(number, "\0".join(cells)) for number, cells in body]
    named |= _label_at_an_end(entry.name, lines, len(named), options.label_column)
    return _split(entry.name, ((n, line.split("\0")) for n, line in lines), named, header)


def _is_data(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) < max(3, len(cells) / 2) or any(plain_word(c) in _KNOWN_NAMES for c in cells):
        return False
    # pandas heads columns 0, 1, 2, ...
    return numbers not in ([str(i + first) for i in range(len(numbers))] for first in (0, 1))


def _named_columns(header: list[str], peeked: list[Row], options: DataOptions) -> dict[int, str]:
    """The columns that are not samples, by position."""
    flagged = {options.label_column, options.split_column, *options.groups, options.by}
    numbered = sum(bool(re.search(r"\d", name)) for name in header) > len(header) / 2
    named = {}
    for index, name in enumerate(header):
        cells = [row[index] for _, row in peeked if index < len(row) and row[index]]
        is_text = sum(map(is_number, cells)) < len(cells) / 2
        is_known = name in flagged or plain_word(name) in {*_KNOWN_NAMES, ""}
        if is_text or is_known or (numbered and not re.search(r"\d", name)):
            named[index] = name
    return named


def _label_at_an_end(
    name: str, lines: list[tuple[int, str]], skip: int, asked: str | None
) -> dict[int, str]:
    ends = {
        "first": Counter(line.split("\0", skip + 1)[: skip + 1][-1] for _, line in lines),
        "last": Counter(line.rpartition("\0")[2] for _, line in lines),
    }
    position = {"first": skip, "last": -1}
    is_text = {end: _share(cells, _is_text) > 0.5 for end, cells in ends.items()}
    has_ids = is_text["first"] and len(ends["first"]) == len(lines) > 3
    found = {position["first"]: "id"} if has_ids and asked != "first" else {}
    if asked is None:
        few = [end for end, cells in ends.items() if 1 < len(cells) <= max(2, len(lines) * 0.6)]
        likely = [end for end in few if is_text[end]]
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
    return sum(times for cell, times in cells.items() if test(cell)) / cells.total()


def _is_text(cell: str) -> bool:
    return bool(cell) and not is_number(cell)


def _is_whole(cell: str) -> bool:
    return not cell or (is_number(cell) and float(parse_numbers([cell])[0]).is_integer())


def _split(name: str, body: Iterable[Row], named: dict[int, str], header: list[str]) -> SignalRows:
    """Part each row into its named cells and its samples."""
    rows: list[Row] = []
    signals: list[Signal | Unavailable] = []
    for number, cells in body:
        if cells == header or (len(cells) < 3 and not is_number(cells[-1])):
            continue  # A repeated header, a remark or a footer.
        cells += [""] * (len(header) - len(cells))
        said = [_tidy(cells[i]) if i < len(cells) else "" for i in named]
        for index in sorted({i % len(cells) for i in named if i < len(cells)}, reverse=True):
            del cells[index]
        try:
            if -1 in named and is_number(said[-1]) and not _is_whole(said[-1]):
                raise UnreadableError(f"ends in {said[-1]}, not in a label; is the row cut off?")
            signals.append(as_signal(parse_numbers(cells)))
        except UnreadableError as error:
            signals.append(Unavailable(str(error)))
        rows.append((number, said))
    return SignalRows(Table(name, list(named.values()), rows), signals)


def _tidy(cell: str) -> str:
    """The class written 1.0000000e+00 is class 1; 007 stays 007."""
    if re.search("[.,eE]", cell) and is_number(cell) and _is_whole(cell):
        return str(int(parse_numbers([cell])[0]))
    return cell


def _read_ts(entry: FileEntry) -> SignalRows:
    try:
        lines = decode_text(read_bytes(entry.source), entry.name).splitlines()
    except UnreadableError as error:
        raise SortalError(f"Cannot read {entry.name}: {error}.") from error
    said = {" ".join(line.lower().split()[:2]) for line in lines if line.startswith("@")}
    if "@data" not in said:
        raise SortalError(f"{entry.name} has no @data line, so it is not a UCR .ts file.")
    if said & {"@timestamps true", "@targetlabel true"}:
        raise SortalError(
            f"{entry.name} has time stamps or a numeric target; Sortal takes neither."
        )
    labelled = "@classlabel true" in said
    rows: list[Row] = []
    signals: list[Signal | Unavailable] = []
    for number, line in enumerate(lines, 1):
        if line.strip() and line.lstrip()[0] not in "#@%":
            channels = line.strip().split(":")
            label = channels.pop().strip() if labelled and len(channels) > 1 else ""
            rows.append((number, [_tidy(label)]))
            signals.append(_ts_signal(channels))
    return SignalRows(Table(entry.name, ["label"], rows), signals)


def _ts_signal(channels: list[str]) -> Signal | Unavailable:
    try:
        values = [parse_numbers([cell.strip() for cell in text.split(",")]) for text in channels]
        if len({len(one) for one in values}) > 1:
            raise UnreadableError("its channels differ in length")
        return as_signal(values)
    except UnreadableError as error:
        return Unavailable(str(error))


def tables_by_part(entries: Iterable[FileEntry]) -> list[FileEntry]:
    """The TRAIN and TEST files among these, in one format; empty unless there are such."""
    entries = [entry for entry in entries if part_named(Path(entry.parts[-1]).stem)]
    for suffix in SIGNAL_SUFFIXES:
        found = {e: part_named(Path(e.parts[-1]).stem) for e in entries if e.suffix == suffix}
        if "train" in found.values() and len(set(found.values())) == len(found):
            return sorted(found, key=lambda entry: found[entry] != "train")
    return []
