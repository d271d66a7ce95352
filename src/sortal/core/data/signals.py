"""From numbers, as text or in an array, to a checked Signal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.numbers import (
    BLOCK_CHARACTERS,
    parse_lines,
    parse_numbers,
    with_decimal_points,
)
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.data.tables import clean_cell
from sortal.core.errors import UnreadableError, count, some

LEAST_STEPS = 4
MAX_SIGNAL_VALUES = 20_000_000
TOO_LONG = f"longer than the limit of {MAX_SIGNAL_VALUES:,} values; cut it up"


def as_signal(values: Any, channels: tuple[str, ...] = ()) -> Signal:
    """From (steps,) or (channels, steps). NaN at the end is padding, as in the UCR archive."""
    array = np.atleast_2d(values)
    if array.ndim != 2 or array.dtype.kind not in "buif":
        raise UnreadableError(f"an array of {array.dtype} with shape {array.shape} is not a signal")
    if array.size > MAX_SIGNAL_VALUES:
        raise UnreadableError(TOO_LONG)
    with np.errstate(over="ignore"):
        samples = array.astype(np.float32, copy=False)
    if not np.isfinite(samples).all():
        present = np.flatnonzero(~np.isnan(samples).all(axis=0))
        samples = samples[:, : present.max(initial=-1) + 1]
        if len(gaps := np.flatnonzero(~np.isfinite(samples).all(axis=0))):
            raise UnreadableError(
                f"has a gap: {count(len(gaps), 'sample')} missing or not finite, "
                f"from sample {gaps[0] + 1}"
            )
    if samples.shape[1] < LEAST_STEPS:
        raise UnreadableError(f"has {count(samples.shape[1], 'sample')}, too few for a signal")
    if (samples == samples[:, :1]).all():
        raise UnreadableError(f"is a flat line at {samples[0, 0]:g}")
    return Signal(samples, channels)


def row_numbers(line: str, delimiter: str) -> np.ndarray:
    """The numbers along one line of text."""
    if line.count(delimiter) >= MAX_SIGNAL_VALUES:
        raise UnreadableError(TOO_LONG)
    line, found, start = with_decimal_points(line, delimiter), [], 0
    while start <= len(line):
        end = line.find(delimiter, start + BLOCK_CHARACTERS)
        block = line[start : len(line) if end < 0 else end]
        if (values := parse_lines([block], delimiter)) is None:
            cells = block.split(None if delimiter == " " else delimiter)
            values = parse_numbers([clean_cell(cell).strip('"') for cell in cells])
        found.append(values.ravel())
        start += len(block) + 1
    return np.concatenate(found)


def row_signal(line: str, delimiter: str) -> Signal:
    return as_signal(row_numbers(line, delimiter))


def row_signals(lines: list[str], delimiter: str) -> list[Signal | Unavailable]:
    """A signal for each line. Many are parsed and checked at once, and odd ones singly."""
    signals: list[Signal | Unavailable] = []
    size = BLOCK_CHARACTERS // max(1, max(map(len, lines), default=0))
    for start in range(0, len(lines), max(1, size)):
        block = lines[start : start + max(1, size)]
        if delimiter != "," and "," in block[0]:
            block = with_decimal_points("\n".join(block), delimiter).split("\n")
        values = parse_lines(block, delimiter) if size > 1 else None
        is_sound = np.zeros(len(block), bool)
        if values is not None and values.shape[1] >= LEAST_STEPS:
            is_sound = np.isfinite(values).all(axis=1) & (values != values[:, :1]).any(axis=1)
        for row, line in enumerate(block):
            try:
                if values is None:
                    signals.append(row_signal(line, delimiter))
                else:
                    own = values[row : row + 1]
                    signals.append(Signal(own) if is_sound[row] else as_signal(own))
            except UnreadableError as error:
                signals.append(Unavailable(str(error)))
    return signals


def array_signal(values: Any) -> Signal | Unavailable:
    """An array's longer axis is time."""
    try:
        array = np.asarray(values)
        return as_signal(array.T if array.ndim == 2 and len(array) > array.shape[1] else array)
    except (UnreadableError, ValueError) as error:
        return Unavailable(str(error))


def with_channels(signal: Signal, number: int, names: Sequence[str]) -> Signal:
    """The signal with these channels, matched by name where both sides have names."""
    own = [name.casefold() for name in signal.channels]
    if own and names and (number > 1 or (len(own) > 1 and names[0].casefold() in own)):
        if missing := [name for name in names if name.casefold() not in own]:
            raise UnreadableError(f"lacks channel {some(missing)}; it has {some(signal.channels)}")
        order = [own.index(name.casefold()) for name in names]
        return replace(signal, samples=signal.samples[order], channels=tuple(names))
    if len(signal.samples) > number:  # Training leaves a label that fills a column out as well.
        flat = np.flatnonzero(np.ptp(signal.samples, axis=1) == 0).tolist()
        if flat == [len(signal.samples) - 1] or flat == [0]:
            signal = without_channels(signal, flat) if len(signal.samples) == number + 1 else signal
    if len(signal.samples) != number:
        raise UnreadableError(f"has {count(len(signal.samples), 'channel')}, not {number}")
    return signal


def without_channels(signal: Signal, positions: list[int]) -> Signal:
    if not positions:
        return signal
    names = tuple(name for index, name in enumerate(signal.channels) if index not in positions)
    return replace(signal, samples=np.delete(signal.samples, positions, axis=0), channels=names)


def with_usual_channels(dataset: Dataset) -> Dataset:
    """Give all signals the channels that most have; those that cannot have them are unreadable."""
    signals = [one.source for one in dataset.examples if isinstance(one.source, Signal)]
    forms = Counter((len(signal.samples), signal.channels) for signal in signals)

    def conform(example: Example) -> Example:
        if not isinstance(example.source, Signal):
            return example
        try:
            return replace(
                example, source=with_channels(example.source, *forms.most_common(1)[0][0])
            )
        except UnreadableError as error:
            return replace(example, source=Unavailable(str(error)))

    examples = list(map(conform, dataset.examples)) if len(forms) > 1 else dataset.examples
    return replace(dataset, examples=examples, kind="signal")
