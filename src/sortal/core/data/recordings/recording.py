"""A recording that is read a stretch at a time, so that its length costs no memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sortal.core.data.roles import TableUse


@dataclass(frozen=True, slots=True)
class Stretch:
    """Evenly spaced steps that share their labels.

    Times are seconds from the recording's start, or steps where its rate is unknown. A stretch
    that starts later than the one before it stops has a gap before it.
    """

    samples: np.ndarray
    """Float32 (channels, steps). NaN marks a missing value."""
    start: float
    stop: float
    labels: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """Such as the subject. No window spans a change in these."""

    def __len__(self) -> int:
        return int(self.samples.shape[1])

    def time_at(self, step: int) -> float:
        return self.start + (self.stop - self.start) * step / len(self)

    def part(self, first: int, last: int) -> "Stretch":
        start, stop = self.time_at(first), self.time_at(last)
        return replace(self, samples=self.samples[:, first:last], start=start, stop=stop)


class Interval(NamedTuple):
    start: float
    stop: float
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Hints:
    """What the user or a model can tell a reader."""

    label_column: str | None = None
    rate: float | None = None
    """For a file that does not say."""
    channels: Sequence[str] = ()
    """A model's."""
    groups: Sequence[str] = ()
    """The columns that --group names."""


class Recording(ABC):
    """Opening one reads no more than its head. Readers raise UnreadableError."""

    rate: float | None
    """Steps a second."""
    channels: Sequence[str]
    """Their names; see `unnamed_channel`."""
    units: Sequence[str] = ()
    use: TableUse | None = None
    notes: Sequence[str] = ()
    origin: float = 0.0
    """What its own clock shows at its start, in seconds."""
    tick: float | None = None
    """The seconds in one unit of its own clock, if it has one."""

    @abstractmethod
    def stretches(self, channels: Sequence[int]) -> Iterator[Stretch]:
        """These channels from start to end, in pieces of a few megabytes at most."""

    def assume_rate(self, rate: float | None) -> None:
        """Before it is read: the rate that others have, unless it has its own."""
        self.rate = self.rate or rate

    def intervals(self) -> Sequence[Interval]:
        """The labelled spans that the file itself lists."""
        return ()


class HeldRecording(Recording):
    """One that is in memory."""

    def __init__(
        self, held: list[Stretch], rate: float | None, channels: Sequence[str] = ()
    ) -> None:
        self.held, self.rate = held, rate
        self.channels = channels or list(map(unnamed_channel, range(len(held[0].samples))))

    def assume_rate(self, rate: float | None) -> None:
        if rate and not self.rate:
            self.held = [
                replace(one, start=one.start / rate, stop=one.stop / rate) for one in self.held
            ]
            self.rate = rate

    def stretches(self, channels: Sequence[int]) -> Iterator[Stretch]:
        if list(channels) == list(range(len(self.channels))):
            return iter(self.held)
        return (replace(one, samples=one.samples[list(channels)]) for one in self.held)


def unnamed_channel(position: int) -> str:
    """Such channels are matched by their order."""
    return f"column {position + 1}"


def are_named(channels: Sequence[str]) -> bool:
    return not all(name.removeprefix("column ").isdecimal() for name in channels)
