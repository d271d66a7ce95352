"""Tables of labelled intervals, Audacity's label files among them, and recordings so labelled."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

import numpy as np

from sortal.core.data.cells import NO_LABEL
from sortal.core.data.columns import LABEL_NAMES, PATH_NAMES
from sortal.core.data.labels import plain_word, split_labels, whole_number
from sortal.core.data.listing import FileEntry
from sortal.core.data.numbers import is_number, parse_numbers
from sortal.core.data.recordings.clocks import DAY, named_tick, seconds_in
from sortal.core.data.recordings.log_columns import described_role
from sortal.core.data.recordings.recording import Interval, Recording, Stretch
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.tables import Row, rows_of
from sortal.core.errors import SortalError, UnreadableError, some

_UNIT = r"(date)?(time|timestamp)?(in)?(s|secs?|seconds?|[mun]s|min|samples?|index|idx|row|step)?"
_START = re.compile(rf"(time|t|sample)?(start|begin|onset|from){_UNIT}|t0|tmin")
_STOP = re.compile(rf"(time|t|sample)?(end|stop|offset|to|finish){_UNIT}|tmax")
_DURATION = re.compile(rf"(duration|length){_UNIT}")
_MOMENT = re.compile(rf"(t|time|timestamp|seconds?|samples?){_UNIT}")
_LABELS = (
    *LABEL_NAMES[:-1],
    *"activity annotation event eventlabel trialtype stage state description text type".split(),
)
_FILES = (*PATH_NAMES[:-2], "recording", "audio", "audiofile", "log")
_TOP_ROWS = 30

_Columns = tuple[int, int, int, int | None]
"""Those of the start, the end or duration, the label, and the file.

Where each label lasts until the next, the end is in the column of the start.
"""


@dataclass(frozen=True)
class Spans:
    """One recording's intervals, as their table has them."""

    table: str
    intervals: list[Interval]
    tick: float | None = None
    """The seconds in a unit, where the table says."""
    are_steps: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """What the table says of the whole recording, such as its subject."""


@dataclass(frozen=True)
class IntervalTable:
    by_file: dict[str, Spans]
    """Under '' where the table names no files."""
    use: TableUse
    notes: list[str] = field(default_factory=list)


def read_intervals(entry: FileEntry, label_column: str | None) -> IntervalTable | None:
    """None for a table of something else."""
    try:
        rows = rows_of(entry.source, entry.name)
        top = [row for row in islice(rows, _TOP_ROWS) if row[1][0] != "\\"]  # Audacity's pitches.
    except SortalError:
        return None
    at = next((i for i, (_, cells) in enumerate(top) if _columns(cells, label_column)), None)
    if at is None and not _are_bare_intervals([cells for _, cells in top]):
        return None
    header = ["start", "end", "label"] if at is None else top[at][1]
    columns = _columns(header, None if at is None else label_column)
    assert columns is not None
    body = [*top[0 if at is None else at + 1 :], *(row for row in rows if row[1][0] != "\\")]
    body = [(number, [*cells, *[""] * len(header)]) for number, cells in body if cells != header]
    start, stop, label, file = columns
    starts, stops = (_times(body, column, entry.name) for column in (start, stop))
    is_dated = any(":" in cells[start] for _, cells in body)
    if stop == start:
        if len({cells[label] for _, cells in body}) < 2 or np.isnan(starts).all():
            return None  # Moments of one kind are events, which say nothing of the time between.
        order = np.arange(len(body)) if is_dated and starts[0] < DAY else starts.argsort()
        order = order[~np.isnan(starts[order])]
        stops[order] = [*starts[order[1:]], np.inf]
    elif _DURATION.fullmatch(plain_word(header[stop])):
        ticks = [named_tick(header[column]) for column in (stop, start)]
        stops = starts + stops * (ticks[0] / (ticks[1] or 1) if ticks[0] else 1)

    if is_dated:  # From before midnight until after it.
        stops = np.where((starts < DAY) & (starts - stops > DAY / 2), stops + DAY, stops)

    found, bad = defaultdict(list), []
    for (number, cells), first, last in zip(body, starts.tolist(), stops.tolist(), strict=True):
        if last > first:
            labels = split_labels(whole_number(cells[label]))
            found["" if file is None else cells[file]].append(Interval(first, last, labels))
        else:
            bad.append(number)
    is_audacity = at is None and entry.suffix == ".txt" and "." in top[0][1][0]
    tick = 1.0 if is_dated or is_audacity else named_tick(header[start])
    are_steps = bool(re.search("sample|index|idx|row|step", header[start].casefold()))
    roles: dict[str, Role] = dict.fromkeys(filter(None, header), "kept")
    said = _of_whole_files(header, body, columns)
    roles |= {name: described_role(name) or "kept" for own in said.values() for name in own}
    roles |= {header[start]: "time", header[stop]: "time", header[label]: "label"}
    roles |= {} if file is None else {header[file]: "path"}
    note = f"In {entry.name}, rows {some(bad)} mark no span of time, and were left out."
    return IntervalTable(
        {name: Spans(entry.name, own, tick, are_steps, said[name]) for name, own in found.items()},
        TableUse(entry.name, rows.encoding, roles),
        [note] if bad else [],
    )


def _of_whole_files(
    header: list[str], body: list[Row], columns: _Columns
) -> dict[str, dict[str, str]]:
    """By file, the cells of those other columns that never change within a file."""
    file, firsts = columns[-1], dict[str, list[str]]()
    others = [at for at, name in enumerate(header) if name and at not in columns]
    for _, cells in body:
        first = firsts.setdefault("" if file is None else cells[file], cells)
        others = [at for at in others if cells[at] == first[at]]
    return {name: {header[at]: cells[at] for at in others} for name, cells in firsts.items()}


def _columns(header: list[str], asked: str | None) -> _Columns | None:
    words = [plain_word(name) for name in header]
    start, stop, duration = (
        next((at for at, word in enumerate(words) if pattern.fullmatch(word)), None)
        for pattern in (_START, _STOP, _DURATION)
    )
    for time, label in ((0, 1), (1, 0)) if len(words) == 2 else ():
        if (time == start or _MOMENT.fullmatch(words[time])) and words[label] in _LABELS:
            return time, time, label, None
    if start is None or (stop := duration if stop is None else stop) is None:
        return None
    file = next((words.index(name) for name in _FILES if name in words), None)
    others = [
        at for at, word in enumerate(words) if word and at not in (start, stop, duration, file)
    ]
    named = [
        words.index(name) for name in (plain_word(asked or "?"), *_LABELS) if name and name in words
    ]
    labels = named or (others if len(others) == 1 else [])
    return (start, stop, labels[0], file) if labels else None


def _are_bare_intervals(rows: list[list[str]]) -> bool:
    """A log has three columns too, but its rows would overlap one another."""
    if not rows or any(len(cells) not in (2, 3) for cells in rows):
        return False
    starts, stops = np.array([list(map(_bare_time, cells[:2])) for cells in rows]).T
    are_named = any(cells[2:] and not is_number(cells[2]) for cells in rows)
    overlaps = np.count_nonzero(starts[1:] < stops[:-1])
    is_few = len(rows) < _TOP_ROWS / 2 or overlaps < len(rows) / 2
    is_apart = not overlaps and all(cells[2:] for cells in rows)
    return bool((stops >= starts).all() and (is_apart or (are_named and is_few)))


def _bare_time(cell: str) -> float:
    is_plain = re.fullmatch(r"\d+([.,]\d*)?", cell)
    return float(cell.replace(",", ".")) if is_plain else seconds_in(cell)


def _times(body: list[Row], column: int, name: str) -> np.ndarray:
    cells = [cells[column] for _, cells in body]
    try:
        numbers = parse_numbers([cell if is_number(cell) else "" for cell in cells])
    except UnreadableError as error:
        raise SortalError(f"In {name}, {error}.") from error
    return np.where(np.isnan(numbers), [seconds_in(cell) for cell in cells], numbers)


class Annotated(Recording):
    """A recording with the intervals of a table beside it."""

    def __init__(self, recording: Recording, spans: Spans) -> None:
        vars(self).update({name: getattr(recording, name) for name in _PASSED_ON})
        self._recording, self.spans = recording, spans
        if self.use and (own := self.use.columns("label")):
            self.use = replace(self.use, roles={**self.use.roles, **dict.fromkeys(own, "kept")})
            note = f"Where a log has a file of intervals, its column {some(own)} is not used."
            self.notes = [*self.notes, note]

    def assume_rate(self, rate: float | None) -> None:
        self._recording.assume_rate(rate)
        self.rate = self._recording.rate

    def stretches(self, channels: Sequence[int]) -> Iterator[Stretch]:
        return self._recording.stretches(channels)


_PASSED_ON = ("rate", "channels", "units", "use", "notes", "origin", "tick")


def intervals_of(recording: Recording, length: float) -> Sequence[Interval]:
    """In the recording's own time, whose end is at `length`."""
    if not isinstance(recording, Annotated):
        return recording.intervals()
    spans, rate, origin = recording.spans, recording.rate, recording.origin
    times = np.array([one[:2] for one in spans.intervals], float).reshape(-1, 2)
    ends = np.where(np.isinf(times), 0, times).max(initial=0)
    if spans.are_steps or not rate:
        are_whole = (times == times.round()).all() and ends > length / 10
        if not (spans.are_steps or (are_whole and not spans.tick)):
            raise UnreadableError(
                f"has no times, so those in {spans.table} cannot be placed; "
                "give its samples a second with --rate"
            )
        readings = [times / (rate or 1)]
    else:
        # In the log's own clock, by the time of day, or from its start.
        own, plain = times * (spans.tick or recording.tick or 1), times * (spans.tick or 1)
        by_day = plain - origin % DAY
        readings = [own - origin, plain - origin, by_day, plain]
        readings += [by_day + DAY * (by_day[:, 1:] <= 0)] if spans.tick else [own]

    def share_inside(placed: np.ndarray) -> float:
        slack = 0.02 * length + 1
        return float(((placed[:, 0] > -slack) & (placed[:, 0] < length)).sum() / len(times))

    if not len(times) or share_inside(placed := max(readings, key=share_inside)) < 0.5:
        raise UnreadableError(
            f"lasts {length:,.0f} {'s' if rate else 'steps'}, and most intervals in {spans.table} "
            "lie outside it; put their unit in the columns' names, as in start_ms or start_sample"
        )
    return [
        one._replace(start=a, stop=b) for one, (a, b) in zip(spans.intervals, placed, strict=True)
    ]


def with_background(intervals: Sequence[Interval]) -> list[Interval]:
    """All time outside the intervals becomes a class."""
    rest, reached = [], -math.inf
    for one in sorted(intervals):
        if one.start > reached:
            rest.append(Interval(reached, one.start, (NO_LABEL,)))
        reached = max(reached, one.stop)
    return [*intervals, *rest, Interval(reached, math.inf, (NO_LABEL,))]


def with_labels(stretches: Iterable[Stretch], intervals: Sequence[Interval]) -> Iterator[Stretch]:
    """Stretches are parted where the labels change. Where intervals overlap, both hold."""
    changes: dict[float, Counter[str]] = defaultdict(Counter)
    for one in intervals:
        changes[one.start].update(one.labels)
        changes[one.stop].subtract(one.labels)
    edges, active = np.array(sorted(changes)), Counter[str]()
    labels: list[tuple[str, ...]] = [()]
    for edge in edges:
        active += changes[edge]
        labels.append(tuple(sorted(active)))
    for stretch in stretches:
        first, last = edges.searchsorted([stretch.start, stretch.stop], "right")
        shares = (edges[first:last] - stretch.start) / (stretch.stop - stretch.start)
        steps = [0, *(shares * len(stretch)).round().astype(int).tolist(), len(stretch)]
        for at, (a, b) in enumerate(pairwise(steps), first):
            if b > a:
                yield replace(stretch.part(a, b), labels=labels[at])
