"""From numbers, as text or in an array, to a checked Signal."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.errors import UnreadableError, count, some

LEAST_STEPS = 4
MAX_SIGNAL_VALUES = 20_000_000

_MISSING = {"", "?", "na", "n/a", "#n/a", "null", "none", "-"}
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|nan", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+|-?\d{1,3}")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def parse_numbers(cells: Sequence[str]) -> np.ndarray:
    """Floats, with NaN for missing values. Decimal commas are read where they are unambiguous."""
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        pass
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and (any("." in c for c in cells) or all(map(_THOUSANDS.fullmatch, cells))):
        raise UnreadableError(
            f"the comma in {with_comma[0]!r} may mark decimals or thousands; save plain numbers"
        )
    plain = ["nan" if c.lower() in _MISSING else c.replace(",", ".") for c in cells]
    for cell in plain:
        if not is_number(cell):
            raise UnreadableError(f"{cell[:40]!r} is not a number")
    return np.array([cell.replace("\u2212", "-") for cell in plain], dtype=float)


def as_signal(values: Any, channels: tuple[str, ...] = ()) -> Signal:
    """From (steps,) or (channels, steps). NaN at the end is padding, as in the UCR archive."""
    array = np.atleast_2d(values)
    if array.ndim != 2 or array.dtype.kind not in "buif":
        raise UnreadableError(f"an array of {array.dtype} with shape {array.shape} is not a signal")
    if array.size > MAX_SIGNAL_VALUES:
        raise UnreadableError(f"longer than the limit of {MAX_SIGNAL_VALUES:,} values; cut it up")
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
    if own and names and number > 1:
        if missing := [name for name in names if name.casefold() not in own]:
            raise UnreadableError(f"lacks channel {some(missing)}; it has {some(signal.channels)}")
        order = [own.index(name.casefold()) for name in names]
        return replace(signal, samples=signal.samples[order], channels=tuple(names))
    if len(signal.samples) != number:
        raise UnreadableError(f"has {count(len(signal.samples), 'channel')}, not {number}")
    return signal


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
