"""Cutting recordings into windows. Training and use share this code."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from math import gcd

import numpy as np

from sortal.core.data.dataset import Example, Place
from sortal.core.data.recordings.recording import Recording, Stretch, are_named
from sortal.core.data.signals import LEAST_STEPS, MAX_SIGNAL_VALUES, as_signal
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.errors import UnreadableError, count, some

LABEL_SHARE = 0.8
"""A window takes the labels that hold for this much of it."""
_RATE_TOLERANCE = 0.01
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9}


@dataclass(frozen=True, slots=True)
class Window:
    parts: list[Stretch]
    is_whole: bool = True
    """False for the steps that a gap cut short."""
    resumes: float = 0.0
    """When that gap ends."""

    @property
    def start(self) -> float:
        return self.parts[0].start

    @property
    def stop(self) -> float:
        return self.parts[-1].stop if self.is_whole else self.resumes

    def labels(self, share: float = LABEL_SHARE) -> tuple[str, ...]:
        steps = Counter[tuple[str, ...]]()
        for part in self.parts:
            steps[part.labels] += len(part)
        labels, held = steps.most_common(1)[0]
        return labels if held >= share * steps.total() else ()


def windows(stretches: Iterable[Stretch], size: int) -> Iterator[Window]:
    """Windows of `size` steps, end to end. They start anew after a gap; a short end is dropped."""
    parts: list[Stretch] = []
    filled, last = 0, None
    for stretch in filter(len, stretches):
        if last is not None:
            has_gap = stretch.start - last.stop > (last.stop - last.start) / len(last) / 2
            if has_gap and stretch.columns == last.columns:
                yield Window(parts or [last.part(len(last), len(last))], False, stretch.start)
            if has_gap or stretch.columns != last.columns:
                parts, filled = [], 0
        last, at = stretch, 0
        while at < len(stretch):
            taken = min(size - filled, len(stretch) - at)
            parts.append(stretch.part(at, at + taken))
            at, filled = at + taken, filled + taken
            if filled == size:
                yield Window(parts)
                parts, filled = [], 0


@dataclass(frozen=True, kw_only=True)
class Windowing:
    """How examples come out of a recording. The model file stores it."""

    window: float
    """In seconds; in steps where there is no rate."""
    rate: float | None
    channels: Sequence[str]
    units: Sequence[str] = ()

    @property
    def reader(self) -> str:
        return "windows"

    @property
    def steps(self) -> int:
        return round(self.window * (self.rate or 1))

    @property
    def in_words(self) -> str:
        return f"{self.window:g} {'s' if self.rate else 'steps'}"

    def size_in(self, recording: Recording) -> int:
        """The number of the recording's own steps in a window."""
        ratio = recording.rate / self.rate if recording.rate and self.rate else 1
        size = self.steps if abs(ratio - 1) < _RATE_TOLERANCE else round(self.steps * ratio)
        if not min(LEAST_STEPS, self.steps) <= size <= MAX_SIGNAL_VALUES:
            raise UnreadableError(
                f"at its rate of {recording.rate:g} Hz, a window of {self.in_words} would have "
                f"{count(size, 'sample')}; check its times"
            )
        return size

    def cut(self, whole: Example, recording: Recording) -> Iterator[Example]:
        """An example for each window. What cannot be used comes with its cause."""
        try:
            channels = pick_channels(recording.channels, self.channels)
            scale, empty = self._scale(recording, channels), True
            for one in windows(recording.stretches(channels), self.size_in(recording)):
                empty = False
                yield replace(
                    whole,
                    source=self._signal(one, scale, recording.rate),
                    labels=(whole.labels or one.labels()) if one.is_whole else (),
                    columns={**one.parts[0].columns, **whole.columns},
                    place=Place(time=_rounded(one.start), end=_rounded(one.stop)),
                )
            if empty:
                raise UnreadableError(f"is shorter than one window of {self.in_words}")
        except UnreadableError as error:
            yield replace(whole, source=Unavailable(str(error)))

    def _scale(self, recording: Recording, channels: list[int]) -> np.ndarray:
        if not (self.units and recording.units):
            return np.ones((1, 1), np.float32)
        pairs = zip(channels, self.units, strict=True)
        return np.array([[_factor(recording.units[at], unit)] for at, unit in pairs], np.float32)

    def _signal(self, one: Window, scale: np.ndarray, rate: float | None) -> Signal | Unavailable:
        if not one.is_whole:
            start, stop = (clock(time, rate) for time in (one.parts[-1].stop, one.resumes))
            if start == stop:
                return Unavailable(f"has a jump in its times at {start}")
            return Unavailable(f"has a gap from {start} to {stop}")
        samples = np.concatenate([part.samples for part in one.parts], axis=1) * scale
        if not (known := np.isfinite(samples).all(axis=0)).all():
            at = one.start + (one.stop - one.start) * int(known.argmin()) / len(known)
            return Unavailable(f"has a missing value or a bad line at {clock(at, rate)}")
        try:
            names = tuple(self.channels) if are_named(self.channels) else ()
            return as_signal(resampled(samples, self.steps), names)
        except UnreadableError as error:
            return Unavailable(str(error))


def pick_channels(own: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """By name where both sides have names, and else by order."""
    folded = [name.casefold() for name in own]
    missing = [name for name in wanted if name.casefold() not in folded]
    have_names = are_named(own) and are_named(wanted)
    if len(own) == len(wanted) and (len(own) == 1 or not have_names or folded == [*wanted]):
        return list(range(len(own)))
    if not missing:
        return [folded.index(name.casefold()) for name in wanted]
    if have_names:
        raise UnreadableError(f"lacks channel {some(missing)}; it has {some(own, 8)}")
    raise UnreadableError(f"has {count(len(own), 'channel')}, not {len(wanted)}")


def resampled(samples: np.ndarray, steps: int) -> np.ndarray:
    """The same span in `steps` steps, without the frequencies that those cannot hold."""
    if (size := samples.shape[1]) == steps:
        return samples
    from scipy.signal import resample_poly

    up, down = steps // gcd(steps, size), size // gcd(steps, size)
    level = samples.mean(axis=1, keepdims=True)  # Or the filter's ripple would ride on it.
    changed = resample_poly(
        samples - level, up, down, axis=1, window=_low_pass(max(up, down)), padtype="edge"
    )
    return np.asarray(changed + level, np.float32)


@lru_cache(4)
def _low_pass(factor: int) -> np.ndarray:
    """SciPy's own default, which it would design anew for each window."""
    from scipy.signal import firwin

    return np.asarray(firwin(20 * factor + 1, 1 / factor, window=("kaiser", 5.0)))


def clock(time: float, rate: float | None) -> str:
    return str(timedelta(seconds=round(time))) if rate else f"step {round(time):,}"


def _rounded(time: float) -> float:
    time = round(time, 4)
    return int(time) if time == int(time) else time


def _factor(own: str, wanted: str) -> float:
    """From microvolts to millivolts, say. Other differences are taken for spelling."""
    if own[-1:] == wanted[-1:] and own[:-1] in _PREFIXES and wanted[:-1] in _PREFIXES:
        return _PREFIXES[own[:-1]] / _PREFIXES[wanted[:-1]]
    return 1.0
