"""A log's column of times: its unit, the rate that it shows, and its gaps."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

DAY = 86_400
_UNITS = {
    "ns|nanos|nanoseconds?": 1e-9,
    "[uµμ]s|usec|micros|microseconds?": 1e-6,
    "ms|msec|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "min|minutes?": 60.0,
    "h|hours?": 3600.0,
}
_EPOCHS = (1e8, 1e10)
"""Seconds since 1970, from 1973 to 2286."""
_TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+)?)(?![:\d])")
_STATED_RATE = re.compile(
    r"\b(?:(?:sampl\w*|measurement)[ _]?(?:rate|freq\w*)|fs|(?:sampled|date format \S+) at)"
    r"(?:\W*hz)?\W{1,4}(\d+(?:[.,]\d+)?) ?(k(?=hz))?",
    re.I,
)
_GAP_STEPS = 2.5
_FEW_ROWS = 32


@dataclass(frozen=True)
class Clock:
    column: int
    tick: float | None
    """The seconds in one of its units; None if it merely counts."""
    step: float
    """The mean from row to row, in its own units, as are the others."""
    longest: float
    """A longer step is a gap."""
    first: float
    is_guess: bool
    """Whether only the size of the steps tells the unit."""
    is_time_of_day: bool

    @property
    def rate(self) -> float | None:
        return round_rate(1 / (self.step * self.tick)) if self.tick else None


class Timer:
    """Gives rows their times. Where the clock is set back, time goes on after a gap."""

    def __init__(self, clock: Clock | None, step: float) -> None:
        self._clock, self._step, self._stop = clock, step, 0.0
        self._shown, self._shift = np.nan, 0.0

    def runs(self, block: np.ndarray) -> Iterator[tuple[int, int, float, float]]:
        """The first row, the row after the last, start and stop of each evenly spaced run."""
        if (clock := self._clock) is None:
            start, self._stop = self._stop, self._stop + len(block) * self._step
            yield 0, len(block), start, self._stop
            return
        scale = clock.tick or self._step / clock.step
        shown = block[:, clock.column] - clock.first
        shown = np.where(np.isfinite(shown), shown, np.nan)
        known = np.flatnonzero(~np.isnan(shown))
        if clock.is_time_of_day:
            since = np.r_[np.nan_to_num(self._shown), shown[known]]
            shown[known] = _past_midnight(since)[1:]
        before = np.r_[self._shown, shown[known]]
        rows = np.diff(known, prepend=-1)
        breaks = set(known[abs(np.diff(before)) > clock.longest * rows].tolist())
        self._shown = before[-1]
        unbroken = pairwise(sorted({0, *breaks, len(block)}))
        for first, last in (one for a, b in unbroken for one in _even(shown, a, b, clock.longest)):
            start, length = self._stop, (last - first) * self._step
            if first in breaks:
                start = shown[first] * scale + self._shift
                if start < self._stop + self._step:
                    self._shift += self._stop + self._step - start
                    start = self._stop + self._step
            sharing = np.count_nonzero(shown[first:last] == shown[last - 1])  # A coarse stamp.
            by_clock = shown[last - 1] * scale + self._shift + sharing * self._step
            self._stop = float(by_clock if by_clock - start > length / 10 else start + length)
            yield first, last, float(start), self._stop


def _even(shown: np.ndarray, first: int, last: int, most: float) -> Iterator[tuple[int, int]]:
    """These rows in parts, in each of which the times stray by at most `most` from a line."""
    rows = first + np.flatnonzero(~np.isnan(shown[first:last]))
    if len(rows) > _FEW_ROWS:
        line = np.interp(rows, rows[[0, -1]], shown[rows[[0, -1]]])
        if abs(shown[rows] - line).max() > most:
            middle = int(rows[len(rows) // 2]) + 1
            yield from _even(shown, first, middle, most)
            yield from _even(shown, middle, last, most)
            return
    yield first, last


def _past_midnight(times: np.ndarray) -> np.ndarray:
    """Times of day that go on rising. The first may already be days ahead of the others."""
    days = np.round(-np.diff(times, prepend=times[0]) / DAY).clip(0)
    return np.asarray(times + DAY * days.cumsum())


def read_clock(column: int, cells: np.ndarray, name: str, *, is_date: bool) -> Clock | None:
    """From a column's first values, if they rise. Dates come as seconds."""
    tick = 1.0 if is_date else named_tick(name)
    blank, cells = int(np.isfinite(cells).argmax()), cells[np.isfinite(cells)]
    steps = np.diff(cells)
    if (steps > 0).sum() < 3 or (steps < 0).mean() > 0.02:
        return None
    # Stamps may be coarse, or come in bursts, so the usual step is no measure of a gap.
    longest = _GAP_STEPS * float(np.quantile(steps[steps > 0], 0.97, method="lower"))
    rises = np.flatnonzero(steps > 0)
    inside = steps[rises[0] + 1 : rises[-1] + 1]
    if (step := float(inside[abs(inside) <= longest].mean())) <= 0:
        return None
    epochs = (one for one in (1, 1e-3, 1e-6, 1e-9) if _EPOCHS[0] < cells[0] * one < _EPOCHS[1])
    # A phone counts nanoseconds from its start, which may look like any of these.
    tick = tick or next((one for one in epochs if 1e-5 < step * one < 1e5 and step < 9e5), None)
    guess = None if tick else likely_tick(step)
    return Clock(
        column,
        tick or guess,
        step,
        longest,
        float(cells[0]) - blank * step,
        guess not in (None, 1.0),
        is_date and bool(cells.max() < DAY),
    )


def likely_tick(step: float) -> float | None:
    """The unit of times that have none in their name."""
    if abs(step - 1) < 0.02:
        return None
    return 1.0 if step < 1 else 1e-3 if step <= 1000 else 1e-6 if step < 5e5 else 1e-9


def named_tick(name: str) -> float | None:
    """The unit that ends a name such as 'time_ms', 'Time (s)' or 'elapsedMillis'."""
    words = re.findall(r"[A-Z]?[a-zµμ]+|[A-Z]+(?![a-z])", name)
    last = words[-1].lower() if words else ""
    return next((tick for unit, tick in _UNITS.items() if re.fullmatch(unit, last)), None)


def round_rate(rate: float) -> float:
    """A clock's jitter must not make 50 Hz into 49.98."""
    whole = round(rate)
    return float(whole) if abs(rate - whole) < 0.002 * rate else float(f"{rate:.6g}")


def seconds_in(cell: str) -> float:
    """Of an ISO date and time, or else of the time of day alone. NaN for anything else."""
    cell = cell.strip()
    if cell[4:5] in ("-", "/"):
        try:
            moment = datetime.fromisoformat(cell.replace("/", "-"))
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            pass
    if not (found := _TIME_OF_DAY.search(cell)):
        return math.nan
    return 3600 * int(found[1] or 0) + 60 * int(found[2]) + float(found[3].replace(",", "."))


def stated_rate(top: str) -> float | None:
    """From lines such as 'Sample Rate,512 hertz'."""
    if not (found := _STATED_RATE.search(top)):
        return None
    return float(found[1].replace(",", ".")) * (1000 if found[2] else 1) or None
