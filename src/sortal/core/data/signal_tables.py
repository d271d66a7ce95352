"""Tables with a signal in each row: CSV and its kin, and the UCR archive's .ts files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sortal.core.data.columns import PATH_NAMES, read_annotations
from sortal.core.data.dataset import Dataset, Example, Part
from sortal.core.data.group_columns import GROUP_NAMES
from sortal.core.data.labels import merge_spellings, part_named, plain_word
from sortal.core.data.listing import FileEntry
from sortal.core.data.numbers import is_number
from sortal.core.data.options import DataOptions
from sortal.core.data.path_table import names_file
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.sample_columns import is_numbered
from sortal.core.data.signal_rows import Expected, SignalRows, split_rows
from sortal.core.data.signals import MAX_SIGNAL_VALUES, TOO_LONG, with_usual_channels
from sortal.core.data.step_columns import read_step_columns
from sortal.core.data.step_roles import (
    LEAST_ROW_SAMPLES,
    describes_steps,
    find_step_log,
    refusal_of_log,
    role_by_name,
)
from sortal.core.data.tables import Row
from sortal.core.data.texts import Text, chunks_of, peek_text, size_of, text_from_rows, text_of
from sortal.core.data.ts_files import read_ts
from sortal.core.errors import SortalError, UnreadableError, some

SIGNAL_SUFFIXES = (".ts", ".tsv", ".csv", ".txt", ".tab", ".xlsx")
"""In order of preference, for a set that comes in several."""
PEEK_ROWS = 40
_ID_NAMES = {*PATH_NAMES, "index", "unnamed0"} - {*GROUP_NAMES}
_WIDEST_LOG = 300
_WIDEST_TABLE = 10_000


def holds_signals(peeked: list[Row]) -> bool:
    """Whether a table's first rows are mostly numbers, and neither paths nor codes for labels."""
    if any(len(row) > _WIDEST_TABLE for _, row in peeked):
        return True
    rows = [row for _, row in peeked[len(peeked) // 2 :]]
    cells = [cell for row in rows for cell in row]
    numbers = [cell for cell in cells if is_number(cell)]
    after_ids = {cell for _, row in peeked[1:] for cell in row[1:]}
    values = set(filter(is_number, after_ids))
    header = max((row for _, row in peeked[:3]), key=len, default=[])
    has_words = not is_numbered(header)
    are_ticks = values <= {"0", "1", "0.0", "1.0", "-1", "-1.0"} if has_words else values <= {*"01"}
    are_codes = has_words and all(len(value) == 1 for value in values)
    if are_ticks or are_codes or any(map(names_file, set(cells) - set(numbers))):
        return False
    if len(numbers) >= LEAST_ROW_SAMPLES * len(rows) and len(numbers) > 0.6 * len(cells):
        return True
    has_ids = any(plain_word(name) in PATH_NAMES for name in header)
    return not has_ids and len(header) > 2 and bool(_as_log(text_from_rows("", peeked)))


def _as_log(start: Text) -> SortalError | None:
    """The refusal of a table whose rows are the steps of one recording."""
    if start.content[start.content.rfind("\n") + 1 :].count(start.delimiter) < _WIDEST_LOG:
        lines = start.content.split("\n", 2000)[:2000]
        with suppress(SortalError):
            columns = read_step_columns(replace(start, content="\n".join(lines)), describes_steps)
            if log := find_step_log(columns):
                return refusal_of_log(start.name, columns, log)
    return None


def read_signal_tables(entries: list[FileEntry], title: str, options: DataOptions) -> Dataset:
    """One table, or one for each part: X_TRAIN.tsv and X_TEST.tsv."""
    examples, side, uses, notes = [], options.label_column, [], []
    groups: list[str] = []
    words: Sequence[str] = ()
    for entry in entries:
        if entry.suffix != ".ts" and (refusal := _as_log(peek_text(entry.source, entry.name))):
            raise refusal
        part: Part = part_named(Path(entry.parts[-1]).stem) if len(entries) > 1 else ""
        found = read_signal_rows(entry, replace(options, label_column=side), learnt=words)
        table = found.table
        if table.header[-1:] in (["first"], ["last"]):
            side = table.header[-1]  # A test file of one class could not tell by itself.
        if found.samples and not is_numbered(found.samples) and not words:
            words = found.samples
            notes.append(
                f"In {entry.name}, columns {some(words, 4)} are read as one signal, in that order."
            )
        times = [name for name in table.header if name and role_by_name(name) == "time"]
        ids = [name for name in table.header if plain_word(name) in _ID_NAMES or name in times]
        ids = [name for name in ids if name not in (*options.groups, options.by, side)]
        said = read_annotations(table, replace(options, label_column=side), ids)
        groups += said.group_columns
        notes += [*found.notes, *said.notes]
        uses.append(_use(said.use, ids, found.samples))
        examples += [
            Example(f"{entry.name}:{number}", signal, labels, own_part or part, columns)
            for (number, _), signal, labels, own_part, columns in zip(
                table.rows, found.signals, said.labels, said.parts, said.columns, strict=True
            )
        ]
    files = " and ".join(entry.name for entry in entries)
    end = side if side in ("first", "last") else None
    labels_at = f"labels {end}" if end else said.description
    # A column that is a group in one table is one in all.
    unused = tuple(f"Column {name!r} is not used as a group" for name in groups)
    dataset = Dataset(
        examples,
        title,
        f"a signal per row of {files}, {labels_at}",
        group_columns=tuple(dict.fromkeys(groups)),
        notes=tuple(dict.fromkeys(note for note in notes if not note.startswith(unused))),
        label_end=end,
        tables=tuple(uses),
    )
    return with_usual_channels(merge_spellings(dataset, siblings_differ=False))


def _use(use: TableUse, ids: list[str], samples: Sequence[str]) -> TableUse:
    roles: dict[str, Role] = {**use.roles, **dict.fromkeys(ids, "kept")}
    if not samples or is_numbered(samples):
        samples = [f"{samples[0]} to {samples[-1]}" if samples else "all others"]
    return replace(use, roles=roles | dict.fromkeys(samples, "sample"))


def read_signal_rows(
    entry: FileEntry,
    options: DataOptions,
    model: Expected | None = None,
    learnt: Sequence[str] = (),
) -> SignalRows:
    """For a finished model, rows need no labels, and what it expects tells if they have any."""
    _refuse_a_long_row(entry)
    text = text_of(entry.source, entry.name)
    return read_ts(text) if entry.suffix == ".ts" else split_rows(text, options, model, learnt)


def _refuse_a_long_row(entry: FileEntry) -> None:
    """By counting cells, before the file takes any memory."""
    if size_of(entry.source) < 2 * MAX_SIGNAL_VALUES:
        return
    mark = "," if entry.suffix == ".ts" else peek_text(entry.source, entry.name).delimiter
    cells = 0
    for chunk in chunks_of(entry.source):
        start = max(chunk.rfind(b"\n"), 0) or max(chunk.rfind(b"\r"), 0)
        cells = chunk.count(mark.encode(), start) + (0 if start else cells)
        if cells > MAX_SIGNAL_VALUES:
            raise UnreadableError(f"{entry.name} has a row {TOO_LONG}.")


def tables_by_part(entries: Iterable[FileEntry]) -> list[FileEntry]:
    """The TRAIN and TEST files among these, in one format; empty unless there are such."""
    entries = [entry for entry in entries if part_named(Path(entry.parts[-1]).stem)]
    for suffix in SIGNAL_SUFFIXES:
        found = {e: part_named(Path(e.parts[-1]).stem) for e in entries if e.suffix == suffix}
        if "train" in found.values() and len(set(found.values())) == len(found):
            return sorted(found, key=lambda entry: found[entry] != "train")
    return []
