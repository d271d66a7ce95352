"""Reading a Dataset's recordings into memory with their labels, to cut them in several ways."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sortal.core.data.cells import NO_LABEL
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.options import DataOptions
from sortal.core.data.recordings.intervals import intervals_of, with_background, with_labels
from sortal.core.data.recordings.opening import open_recording
from sortal.core.data.recordings.recording import HeldRecording, Hints, Recording, are_named
from sortal.core.data.recordings.windowing import Windowing, pick_channels
from sortal.core.data.roles import TableUse
from sortal.core.data.sources import Unavailable
from sortal.core.errors import SortalError, UnreadableError, count, some
from sortal.core.workers import progress

_MOST_CODES, _CODE_STEPS = 30, 300
_COUNTER_STEPS = 100
"""A counter may start again, but no more than once in so many changes."""


@dataclass(frozen=True)
class Held:
    dataset: Dataset
    """Each example's source is a HeldRecording, or Unavailable."""
    rate: float | None
    channels: Sequence[str]
    units: Sequence[str]

    @property
    def recordings(self) -> list[tuple[Example, HeldRecording]]:
        examples = self.dataset.examples
        return [(one, one.source) for one in examples if isinstance(one.source, HeldRecording)]

    def windowing(self, window: float) -> Windowing:
        return Windowing(window=window, rate=self.rate, channels=self.channels, units=self.units)


def as_recordings(dataset: Dataset, options: DataOptions) -> Dataset:
    """Each file is opened as a recording, whose windows take the file's labels if it has any."""
    hints = Hints(
        None if dataset.tables else options.label_column, options.rate, groups=options.groups
    )
    examples = []
    for one in dataset.examples:
        try:
            examples.append(replace(one, source=open_recording(one.source, one.name, hints)))
        except UnreadableError as error:
            examples.append(replace(one, source=Unavailable(str(error))))
    return replace(dataset, examples=examples, kind="signal", holds_records=True)


def hold(dataset: Dataset, options: DataOptions, learnt: Windowing | None = None) -> Held:
    """With the channels and rate that most have; or with those that a model `learnt`."""
    opened = [one.source for one in dataset.examples if isinstance(one.source, Recording)]
    if not opened:
        raise _nothing_usable(dataset)
    usual = Counter(tuple(one.channels) for one in opened).most_common(1)[0][0]
    channels = list(options.leads or (learnt.channels if learnt else usual))
    if strange := [name for name in options.leads or () if not _is_among(name, opened)]:
        raise SortalError(f"--leads names {some(strange)}; choose from {some(usual, 15)}.")
    rate = learnt.rate if learnt else options.rate or _usual_rate(opened)
    for recording in opened:
        recording.assume_rate(rate)
    examples = [_held(one, channels) for one in progress(dataset.examples, "Reading", len(dataset))]
    dataset = _with_intervals(replace(dataset, examples=examples), dataset)
    held = [one.source for one in dataset.examples if isinstance(one.source, HeldRecording)]
    if not held:
        raise _nothing_usable(dataset)

    codes = [] if learnt or options.leads else _codes_and_counters(held)
    kept = [at for at in range(len(channels)) if at not in codes]
    for one in held:
        one.held = list(one.stretches(kept))
        one.channels = [(learnt.channels if learnt else channels)[at] for at in kept]
        one.units = one.units and [one.units[at] for at in kept]
    tables = _tables(opened, [channels[at] for at in kept])
    notes = [*dataset.notes, *(note for one in opened for note in one.notes)]
    if unused := [name for name in usual if not _is_named(name, channels, kept)]:
        why = ", as they hold codes or counts. --leads names the channels, and --group a subject"
        why = "" if learnt or options.leads else why
        notes += [f"Not learnt: {some(unused, 8)}{why}."] if are_named(channels) or codes else []
    if (
        not learnt
        and rate
        and (others := sum(abs((one.rate or rate) / rate - 1) > 0.01 for one in held))
    ):
        notes.append(f"Resampled {count(others, 'recording')} to {rate:g} Hz.")
    dataset = replace(dataset, notes=tuple(dict.fromkeys(notes)), tables=(*dataset.tables, *tables))
    return Held(dataset, rate, held[0].channels, held[0].units)


def _is_among(name: str, opened: list[Recording]) -> bool:
    return any(name.casefold() == own.casefold() for one in opened for own in one.channels)


def _is_named(name: str, channels: list[str], kept: list[int]) -> bool:
    return any(name.casefold() == channels[at].casefold() for at in kept)


def _nothing_usable(dataset: Dataset) -> SortalError:
    first = dataset.examples[0]
    cause = getattr(first.source, "cause", "")
    return SortalError(f"Nothing in {dataset.title} is usable. {first.name}: {cause}.")


def _held(example: Example, channels: list[str]) -> Example:
    if not isinstance(recording := example.source, Recording):
        return example
    try:
        places = pick_channels(recording.channels, channels)
        if not (stretches := list(recording.stretches(places))):
            raise UnreadableError("holds no samples")
    except UnreadableError as error:
        return replace(example, source=Unavailable(str(error)))
    held = HeldRecording(stretches, recording.rate, channels)
    held.units = recording.units and [recording.units[at] for at in places]
    # Names such as 1.csv recur from set to set, and `evaluate` must not take them for one.
    start = np.concatenate([one.samples[:, :64] for one in stretches[:16]], axis=1)
    mark = hashlib.sha256(start.tobytes()).hexdigest()[:4]
    columns = {"file": example.name, "recording": f"{example.name} ({mark})", **example.columns}
    return replace(example, source=held, columns=columns)


def _with_intervals(dataset: Dataset, opened: Dataset) -> Dataset:
    examples, intervals = list(dataset.examples), {}
    for row, (one, before) in enumerate(zip(examples, opened.examples, strict=True)):
        if isinstance(one.source, HeldRecording) and isinstance(before.source, Recording):
            try:
                if not one.labels and (
                    own := intervals_of(before.source, one.source.held[-1].stop)
                ):
                    intervals[row] = one.source, own
            except UnreadableError as error:
                examples[row] = replace(one, source=Unavailable(str(error)))
    names = {name for _, own in intervals.values() for one in own for name in one.labels}
    for held, own in intervals.values():
        held.held = list(with_labels(held.held, with_background(own) if len(names) == 1 else own))
    note = f"Only {some(names)} is marked, so all other time is the class {NO_LABEL!r}."
    notes = (*dataset.notes, note) if len(names) == 1 else dataset.notes
    return replace(dataset, examples=examples, notes=notes)


def _codes_and_counters(held: list[HeldRecording]) -> list[int]:
    stretches = [stretch for one in held for stretch in one.held]
    columns = [[one.samples[at] for one in stretches] for at in range(len(held[0].channels))]
    found = [at for at, pieces in enumerate(columns) if _is_code(pieces) or _is_counter(pieces)]
    return found if len(found) < len(columns) else []


def _is_code(pieces: list[np.ndarray]) -> bool:
    """Whatever its name, a column of whole numbers that seldom change is a label or a setting."""
    changes, values, most = 0, set[float](), sum(map(len, pieces)) / _CODE_STEPS
    for piece in pieces:
        cells = piece[np.isfinite(piece)]
        moves = np.flatnonzero(np.diff(cells))
        if (changes := changes + len(moves)) > most:
            return False
        values.update(cells[moves].tolist(), cells[-1:].tolist())
    return not changes or (len(values) <= _MOST_CODES and all(v == int(v) for v in values))


def _is_counter(pieces: list[np.ndarray]) -> bool:
    """What moves one way only, as a step count or a battery does, tells when a window was taken."""
    rises, falls, most = 0, 0, sum(map(len, pieces)) / _COUNTER_STEPS
    for piece in pieces:
        rises += int(np.count_nonzero(piece[1:] > piece[:-1]))
        falls += int(np.count_nonzero(piece[1:] < piece[:-1]))
        if min(rises, falls) > most:
            return False
    return min(rises, falls) * _COUNTER_STEPS <= rises + falls


def _usual_rate(opened: list[Recording]) -> float | None:
    rates = sorted(one.rate for one in opened if one.rate)
    return rates[(len(rates) - 1) // 2] if rates else None


def _tables(opened: list[Recording], channels: list[str]) -> list[TableUse]:
    """One for each set of logs with the same columns."""
    alike: dict[object, list[TableUse]] = {}
    for use in filter(None, (one.use for one in opened)):
        alike.setdefault((use.encoding, *use.roles.items()), []).append(use)
    tables = []
    for first, *others in alike.values():
        is_matched = set(channels) <= set(first.columns("channel"))
        unused = [name for name in first.columns("channel") if is_matched and name not in channels]
        name = f"{first.name} and {len(others):,} more" if others else first.name
        tables.append(
            replace(first, name=name, roles={**first.roles, **dict.fromkeys(unused, "kept")})
        )
    return tables
