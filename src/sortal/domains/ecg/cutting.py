"""Cutting WFDB records into beats, windows or whole signals, a few minutes at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from sortal.core.data.dataset import Example, Place
from sortal.core.data.recordings.intervals import with_labels
from sortal.core.data.recordings.recording import Interval, Stretch
from sortal.core.data.recordings.windowing import windows
from sortal.core.data.signals import MAX_SIGNAL_VALUES, as_signal
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.errors import SortalError, UnreadableError, count, some
from sortal.domains.ecg import beats as cues
from sortal.domains.ecg.beat_context import measure_beats
from sortal.domains.ecg.wfdb_records import BeatAnnotations, WfdbRecord, open_record

_STRETCH_SECONDS, _MARGIN_SECONDS = 300, 20
_FLAT_SECONDS = 2.0
_LEAST_ECG_RATE = 50
_HEART_RATES = (22, 240)


_Piece = tuple[int, Signal | Unavailable, tuple[str, ...]]
"""Where in the record an example lies, its content and its labels."""


@dataclass(frozen=True)
class _Stretch:
    """Filtered samples from sample `start` of a record on."""

    start: int
    rate: float
    samples: np.ndarray
    missing: np.ndarray
    flat: np.ndarray

    @cached_property
    def unusable(self) -> np.ndarray:
        return np.asarray(self.missing | self.flat)

    def clock(self, sample: int) -> str:
        return str(timedelta(seconds=round(sample / self.rate)))

    def fault(self, first: int, last: int) -> Unavailable | None:
        span = slice(max(0, first - self.start), last + 1 - self.start)
        if not self.unusable[span].any():
            return None
        kind = "a gap (no values)" if self.missing[span].any() else "a flat line"
        at = self.start + span.start + int(self.unusable[span].argmax())
        return Unavailable(f"has {kind} at {self.clock(at)}")

    def gaps(self, start: int, stop: int) -> Iterator[tuple[int, Unavailable]]:
        inside = self.unusable[start - self.start : stop - self.start]
        for at in (start + np.flatnonzero(np.diff(inside, prepend=False) & inside)).tolist():
            if fault := self.fault(at, at):
                yield at, fault


@dataclass(frozen=True, kw_only=True)
class RecordCutting:
    """How examples come out of a record. The model file stores it."""

    unit: str
    leads: Sequence[str]
    rate: float
    band: Sequence[float]
    """The filter's lower and upper frequency."""
    window: float
    annotations: str
    units: Sequence[str] = ()
    """Each lead's in training, to which other records are converted.

    Empty for beats, which are relative to the record's usual one and so take any unit; and in
    model files that do not say what they learnt from, which get values as they are.
    """
    stand_ins: Sequence[str] = ()
    """The leads that are read in place of `leads`, in records that name theirs otherwise."""

    @property
    def reader(self) -> str:
        return "beats" if self.unit == "beat" else "record"

    def with_leads(self, given: str | Sequence[str]) -> "RecordCutting":
        """These leads of a record stand for the model's, in order."""
        names = lead_names(given)
        if len(names) != len(self.leads):
            raise SortalError(
                f"--leads names {count(len(names), 'lead')}, and the model takes "
                f"{len(self.leads)}: {some(self.leads, 15)}. Name one for each, in that order."
            )
        are_its_own = sorted(map(str.casefold, names)) == sorted(map(str.casefold, self.leads))
        return replace(self, stand_ins=() if are_its_own else names)

    def cut(self, whole: Example, *, labelled: bool) -> Iterator[Example]:
        """What cannot be used comes with its cause."""
        try:
            record = open_record(whole.source)
            marks = record.annotations(self.annotations)
            needs_marks = self.unit == "beat" or (self.unit == "window" and not whole.labels)
            if labelled and needs_marks and marks is None:
                raise UnreadableError(f"has no .{self.annotations} file to take labels from")
            cutter = {"beat": self._beats, "window": self._windows, "record": self._whole}[
                self.unit
            ]
            empty = True
            for sample, source, labels in cutter(record, marks):
                empty = False
                place = Place(time=round(sample / record.rate, 3), sample=sample, rate=record.rate)
                if self.unit == "window":
                    place = replace(place, end=round(sample / record.rate + self.window, 3))
                labels = labels if needs_marks else whole.labels
                yield replace(whole, source=source, labels=labels, place=place)
            if empty:
                raise UnreadableError(f"has no {self.unit} to classify")
        except UnreadableError as error:
            yield replace(whole, source=Unavailable(str(error)))

    def _read(self, record: WfdbRecord, start: int, stop: int) -> _Stretch:
        margin = round(_MARGIN_SECONDS * record.rate)
        start, stop = max(0, start - margin), min(record.length, stop + margin)
        channels = record.channels(self.stand_ins or self.leads)
        units = record.millivolts_or_own(channels) if self.unit == "beat" else self.units
        samples = record.read(channels, start, stop, units)
        still = np.r_[False, (np.diff(samples) == 0).all(axis=0)].astype(np.uint8)
        flat = scipy.ndimage.grey_opening(still, max(2, round(_FLAT_SECONDS * record.rate))).astype(
            bool
        )
        missing = np.isnan(samples).any(axis=0)
        if missing.any():  # Bridged only so that the filter can run; nothing there is used.
            known = np.flatnonzero(~missing)
            for lead in samples:
                lead[missing] = (
                    np.interp(np.flatnonzero(missing), known, lead[known]) if len(known) else 0
                )
        low, high = self.band
        filtered = cues.band_pass(samples, low, min(high, 0.45 * self.rate), record.rate)
        return _Stretch(start, record.rate, filtered, missing, flat)

    def _beats(self, record: WfdbRecord, marks: BeatAnnotations | None) -> Iterator[_Piece]:
        if record.rate < _LEAST_ECG_RATE:
            raise UnreadableError(f"its sampling rate, {record.rate:g} Hz, is too low for an ECG")
        offsets = np.arange(-cues.BEFORE, cues.AFTER, 1 / self.rate) * record.rate
        parts = max(1, round(record.length / record.rate / _STRETCH_SECONDS))
        for start, stop in pairwise(np.linspace(0, record.length, parts + 1).astype(int).tolist()):
            stretch = self._read(record, start, stop)
            lead = stretch.samples[0]
            if marks is None:
                found = cues.find_beats(lead, record.rate)
                found = found[~stretch.unusable[found]]
                yield from ((at, gap, ()) for at, gap in stretch.gaps(start, stop))
            else:
                first, last = marks.beats.searchsorted([stretch.start, stretch.start + len(lead)])
                found = marks.beats[first:last] - stretch.start
            if len(found) < 3:
                if not stretch.unusable.any() or marks is not None:
                    yield start, Unavailable(f"has no run of beats from {stretch.clock(start)}"), ()
                continue
            _check_heart_rate(found, record.rate)
            peaks = cues.snap_to_peaks(lead, found, record.rate)
            shapes = cues.sample_at(stretch.samples, peaks[:, None] + offsets).swapaxes(0, 1)
            shapes, contexts = cues.describe_beats(shapes, peaks / record.rate)
            contexts = np.hstack([contexts, measure_beats(lead, found, record.rate)])
            for index, at in enumerate(
                ((peaks if marks is None else found) + stretch.start).tolist()
            ):
                if start <= at < stop:
                    fault = stretch.fault(at + int(offsets[0]), at + int(offsets[-1]))
                    source = fault or Signal(shapes[index], context=contexts[index])
                    yield at, source, () if marks is None else (marks.classes[first + index],)

    def _windows(self, record: WfdbRecord, marks: BeatAnnotations | None) -> Iterator[_Piece]:
        size = round(self.window * record.rate)
        step = size * max(1, round(_STRETCH_SECONDS / self.window))
        changes = [*(marks.rhythms if marks else ()), (record.length, "")]
        rhythms = [Interval(at, until, (name,)) for (at, name), (until, _) in pairwise(changes)]
        for start in range(0, record.length - size + 1, step):
            stretch = self._read(record, start, start + step)
            inside = stretch.samples[:, start - stretch.start :][:, :step]
            steps = Stretch(inside, start, start + inside.shape[1])
            for one in windows(with_labels([steps], rhythms), size):
                # A window over which the rhythm changes has no one label.
                at, labels = round(one.start), one.labels(share=1)
                yield at, self._resampled(stretch, at, round(self.window * self.rate)), labels

    def _whole(self, record: WfdbRecord, _: BeatAnnotations | None) -> Iterator[_Piece]:
        if record.length * len(self.leads) > MAX_SIGNAL_VALUES:
            raise UnreadableError(
                f"is longer than the limit of {MAX_SIGNAL_VALUES:,} values; use --unit window"
            )
        steps = int(record.length * self.rate / record.rate)
        yield 0, self._resampled(self._read(record, 0, record.length), 0, steps), ()

    def _resampled(self, stretch: _Stretch, start: int, steps: int) -> Signal | Unavailable:
        places = start + np.arange(steps) * stretch.rate / self.rate
        fault = stretch.fault(start, int(places.max(initial=start)))
        return fault or as_signal(
            cues.sample_at(stretch.samples, places - stretch.start), tuple(self.leads)
        )


def lead_names(given: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in (given.split(",") if isinstance(given, str) else given)]


def _check_heart_rate(beats: np.ndarray, rate: float) -> None:
    per_minute = 60 * rate / np.median(np.diff(beats))
    if len(beats) > 10 and not _HEART_RATES[0] <= per_minute <= _HEART_RATES[1]:
        raise UnreadableError(
            f"at the header's sampling rate of {rate:g} Hz the heart would beat {per_minute:.0f} "
            "times a minute; check the rate"
        )
