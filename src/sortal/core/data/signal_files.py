"""A file that holds one signal: a column per channel, perhaps beside a column of times."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import plain_word
from sortal.core.data.signals import as_signal, is_number, parse_numbers, with_usual_channels
from sortal.core.data.sources import Signal, Source, Unavailable, ZipMember
from sortal.core.data.tables import Row, rows_of
from sortal.core.errors import SortalError, UnreadableError

_TIME_NAMES = {"t", "ts", "time", "times", "timems", "timesec", "timestamp", "elapsedtime", "sec"}
_COUNTER_NAMES = {"", "index", "sample", "samples", "n", "step", "seconds", "ms", "datetime"}
_RATE_TOLERANCE = 0.05


def parse_signal_file(rows: list[Row]) -> Signal:
    start = next((i for i, (_, cells) in enumerate(rows) if is_number(cells[-1])), None)
    if start is None:
        raise UnreadableError("holds no numbers in its last column; keep only times and channels")
    body = rows[start:]
    if len(body) == 1:
        return as_signal(parse_numbers(body[0][1]))
    width = max(len(cells) for _, cells in body)
    header = next((cells for _, cells in rows[:start] if len(cells) == width), [])
    jumps = np.flatnonzero(np.diff([number for number, _ in body]) > 1)
    if width == 1 and 0 < len(jumps) < len(body) - 1:  # Not merely double-spaced.
        raise UnreadableError(f"has a gap: row {body[jumps[0]][0] + 1} is blank")
    columns = [[cells[i] if i < len(cells) else "" for _, cells in body] for i in range(width)]

    step = None
    while len(columns) > 1 and _is_time(header[0] if header else None, columns[0]):
        times, header = columns.pop(0), header[1:]
        if is_number(times[0]):
            step = _even_step(parse_numbers(times), body)
    signal = as_signal([parse_numbers(column) for column in columns], tuple(header))
    return replace(signal, step=step)


def _is_time(name: str | None, cells: list[str]) -> bool:
    if name is not None and plain_word(name) in _TIME_NAMES | _COUNTER_NAMES:
        return True
    if not is_number(cells[0]):
        return any(mark in cells[0] for mark in ":-/")
    steps = np.diff(parse_numbers(cells))
    return bool((steps > 0).all() and np.isclose(steps, np.median(steps), rtol=0.3).mean() > 0.9)


def _even_step(times: np.ndarray, body: list[Row]) -> float:
    steps = np.diff(times)
    step = float(np.mean(steps))
    if step > 0 and (gaps := np.flatnonzero(steps > 3 * max(step, np.median(steps)))).size:
        raise UnreadableError(
            f"has a gap: time jumps from {times[gaps[0]]:g} to {times[gaps[0] + 1]:g} "
            f"at row {body[gaps[0] + 1][0]}"
        )
    return step


def require_step(signal: Signal, usual: float | None) -> Signal:
    if usual and signal.step and abs(signal.step / usual - 1) > _RATE_TOLERANCE:
        raise UnreadableError(
            f"has another sampling rate: a sample every {signal.step:.4g}, not {usual:.4g}"
        )
    return signal


def load_signal_files(dataset: Dataset) -> Dataset:
    """Replace each example's file by its signal."""
    loaded = [_load(example.source, example.name) for example in dataset.examples]
    steps = sorted(one.step for one in loaded if isinstance(one, Signal) and one.step)
    examples = []
    for example, source in zip(dataset.examples, loaded, strict=True):
        try:
            if isinstance(source, Signal) and steps:
                require_step(source, steps[len(steps) // 2])
        except UnreadableError as error:
            source = Unavailable(str(error))
        examples.append(replace(example, source=source))
    return with_usual_channels(replace(dataset, examples=examples))


def _load(source: Source, name: str) -> Source:
    if not isinstance(source, Path | ZipMember):
        return source
    try:
        return parse_signal_file(list(rows_of(source, name)))
    except SortalError as error:
        return Unavailable(str(error).rstrip("."))
