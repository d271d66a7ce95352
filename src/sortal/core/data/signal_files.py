"""A file that holds one signal: a column per channel, perhaps beside times and a label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from sortal.core.data.cells import read_label_cells
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.group_columns import choose_groups
from sortal.core.data.numbers import is_number
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.signals import (
    MAX_SIGNAL_VALUES,
    TOO_LONG,
    as_signal,
    row_signal,
    with_usual_channels,
    without_channels,
)
from sortal.core.data.sources import FileSource, Signal, Unavailable, ZipMember
from sortal.core.data.step_columns import StepColumns, read_step_columns
from sortal.core.data.step_roles import (
    column_roles,
    describes_steps,
    find_step_log,
    is_code,
    refusal_of_log,
)
from sortal.core.data.texts import Text, chunks_of, peek_text, size_of, text_of
from sortal.core.errors import SortalError, UnreadableError, some

_RATE_TOLERANCE = 0.05
_MOST_TOP_ROWS = 200


@dataclass(frozen=True)
class SignalFile:
    signal: Signal
    use: TableUse
    said: dict[str, str]
    """The label and group columns that are the same in every row."""
    as_log: SortalError | None = None
    """Why it is not one example, if its label changes from step to step."""


def read_signal_file(source: FileSource, name: str, learnt: Sequence[str] = ()) -> SignalFile:
    """`learnt` names the channels of a finished model."""
    _refuse_if_too_long(source, name)
    text = text_of(source, name)
    if (line := _only_line(text)) is not None:
        return SignalFile(row_signal(line, text.delimiter), TableUse(name, text.encoding, {}), {})
    columns, encoding = read_step_columns(text, describes_steps), text.encoding
    del text  # As large as the file.
    roles = column_roles(columns, learnt)
    skipped = columns.skipped
    if len(roles) == 1 and 0 < len(skipped) < len(columns.values) - 1:  # Not merely double-spaced.
        raise UnreadableError(f"has a gap: row {skipped[0]} is blank")

    channels = [index for index, role in enumerate(roles) if role == "channel"]
    times = [i for i, role in enumerate(roles) if role == "time" and i not in columns.texts]
    leading = [index for index in times if index < channels[0]]
    step = _even_step(columns, (leading or times[:1])[-1]) if times else None
    samples = np.empty((len(channels), len(columns.values)), np.float32)
    with np.errstate(over="ignore"):
        for row, index in zip(samples, channels, strict=True):
            row[:] = columns.values[:, index]
    signal = as_signal(samples, tuple(columns.header[i] for i in channels if columns.header))

    names = columns.header or [f"column {index + 1}" for index in range(len(roles))]
    steady = {i: _only_value(columns, i) for i, r in enumerate(roles) if r in ("label", "group")}
    may_be_log = None in steady.values() or is_code(columns.values[:, -1])
    log = find_step_log(columns) if may_be_log else None
    return SignalFile(
        replace(signal, step=step),
        TableUse(name, encoding, {n: role for n, role in zip(names, roles, strict=True) if n}),
        {names[index]: cell for index, cell in steady.items() if cell is not None},
        refusal_of_log(name, columns, log)
        if log and _only_value(columns, log.label) is None
        else None,
    )


def _refuse_if_too_long(source: FileSource, name: str) -> None:
    """By counting lines, which needs neither time nor memory."""
    if size_of(source) < 2 * MAX_SIGNAL_VALUES:
        return
    start = peek_text(source, name)
    mark, channels = start.delimiter.encode(), 1
    if _only_line(start) is None:
        mark = b"\n"
        channels = column_roles(read_step_columns(start, describes_steps)).count("channel")
    found = -_MOST_TOP_ROWS
    for chunk in chunks_of(source):
        found += chunk.count(mark) or chunk.count(b"\r")
        if found * channels > MAX_SIGNAL_VALUES:
            raise UnreadableError(TOO_LONG)


def _only_line(text: Text) -> str | None:
    """The signal, if it runs along the last line and no other holds numbers."""
    top, _, last = text.content.rpartition("\n") if text.content.count("\n") < 20 else ("",) * 3
    if not is_number(last.rpartition(text.delimiter)[2].strip(' "') or last[:1]):
        return None
    above = islice(replace(text, content=top).rows(), 20) if top.strip() else ()
    return None if any(is_number(cells[-1]) for _, cells in above) else last


def _only_value(columns: StepColumns, index: int) -> str | None:
    cells = columns.values[:, index]
    return columns.cell(index, cells[0]) if (cells == cells[0]).all() else None


def _even_step(columns: StepColumns, index: int) -> float | None:
    times = columns.values[:, index]
    steps = np.diff(times)
    if not np.isfinite(steps).any() or (steps < 0).any():
        return None  # A counter that starts again tells nothing of the rate.
    step = float(np.mean(steps, where=np.isfinite(steps)))
    usual = max(step, np.median(np.nan_to_num(steps[:100_000])))
    if step > 0 and (gaps := np.flatnonzero(steps > 3 * usual)).size:
        raise UnreadableError(
            f"has a gap: time jumps from {times[gaps[0]]:g} to {times[gaps[0] + 1]:g} "
            f"at row {columns.row_number(int(gaps[0]) + 1)}"
        )
    return step if step > 0 else None


def require_step(signal: Signal, usual: float | None) -> Signal:
    if usual and signal.step and abs(signal.step / usual - 1) > _RATE_TOLERANCE:
        raise UnreadableError(
            f"has another sampling rate: a sample every {signal.step:.4g}, not {usual:.4g}"
        )
    return signal


def load_signal_files(dataset: Dataset) -> Dataset:
    """Replace each example's file by its signal."""
    examples, files = [], {}
    for row, example in enumerate(dataset.examples):
        if isinstance(example.source, Path | ZipMember):
            try:
                files[row] = file = read_signal_file(example.source, example.name)
                example = replace(example, source=file.signal)
            except SortalError as error:
                example = replace(example, source=Unavailable(str(error).rstrip(".")))
        examples.append(example)
    logs = [file.as_log for file in files.values() if file.as_log]
    if len(logs) > len(files) / 2 and len(dataset.classes) < 2:
        raise logs[0]
    steps = sorted(file.signal.step for file in files.values() if file.signal.step)
    for row, file in files.items() if steps else ():
        try:
            require_step(file.signal, steps[len(steps) // 2])
        except UnreadableError as error:
            examples[row] = replace(examples[row], source=Unavailable(str(error)))
    dataset = replace(dataset, examples=examples)
    if files:
        dataset = _with_other_columns(dataset, files)
    return with_usual_channels(dataset)


def _with_other_columns(dataset: Dataset, files: dict[int, SignalFile]) -> Dataset:
    """Put to use, and name, the columns that are not channels."""
    forms = Counter(tuple(file.use.roles.items()) for file in files.values())
    roles: dict[str, Role] = dict(forms.most_common(1)[0][0])
    alike = [file for file in files.values() if file.use.roles == roles]
    channels = [name for name, role in roles.items() if role == "channel"]
    codes = _describing_channels([file.signal for file in alike])
    examples = []
    for row, example in enumerate(dataset.examples):
        if isinstance(signal := example.source, Signal) and row in files:
            signal = without_channels(signal, codes) if files[row].use.roles == roles else signal
            columns = {**files[row].said, **example.columns}
            example = replace(example, source=signal, columns=columns)
        examples.append(example)

    label = next((name for name, role in roles.items() if role == "label"), None)
    notes: list[str] = []
    if label and not dataset.classes:
        labels, notes = read_label_cells(_cells(examples, label), f"column {label!r}")
        examples = [replace(one, labels=own) for one, own in zip(examples, labels, strict=True)]
    else:
        roles |= {name: "kept" for name, role in roles.items() if role == "label"}
    grouping = {name: _cells(examples, name) for name, role in roles.items() if role == "group"}
    groups, set_aside = choose_groups(
        {name: cells for name, cells in grouping.items() if len(set(cells)) > 1},
        [one.labels for one in examples],
        [one.part for one in examples],
    )
    unused = [*(channels[index] for index in codes), *(n for n in grouping if n not in groups)]
    roles |= dict.fromkeys(unused, "kept")
    notes += set_aside.values()
    if kept := [name for name, role in roles.items() if role == "kept"]:
        notes.append(f"In the signal files, these are not learnt as channels: {some(kept, 8)}.")
    if label and any(file.as_log for file in alike):
        notes.append(f"{label!r} changes within files, but each file is learnt as one example.")
    return replace(
        dataset,
        examples=examples,
        group_columns=tuple(dict.fromkeys([*dataset.group_columns, *groups])),
        notes=(*dataset.notes, *notes),
        tables=(*dataset.tables, TableUse("the signal files", alike[0].use.encoding, roles)),
    )


def _cells(examples: list[Example], column: str) -> list[str]:
    return [str(example.columns.get(column, "")) for example in examples]


def _describing_channels(signals: list[Signal]) -> list[int]:
    """Whatever its name, a column with one value for each file is a label or a setting."""
    if len({len(signal.samples) for signal in signals}) > 1 or len(signals[0].samples) == 1:
        return []
    flat = np.all([np.ptp(signal.samples, axis=1) == 0 for signal in signals], axis=0)
    differs = np.ptp([signal.samples[:, 0] for signal in signals], axis=0) > 0
    return [int(index) for index in np.flatnonzero(flat & differs)]
