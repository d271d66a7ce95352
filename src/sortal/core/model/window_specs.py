"""Input specs that give a timeline: an answer for each window of a recording."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from sortal.core.data.dataset import Example
from sortal.core.data.inputs import as_sequence, expand_inputs
from sortal.core.data.listing import FileEntry
from sortal.core.data.recordings.clocks import likely_tick, round_rate
from sortal.core.data.recordings.frames import frame_as_log, is_frame
from sortal.core.data.recordings.intervals import read_intervals
from sortal.core.data.recordings.opening import LOG_READERS, RECORDING_READERS, open_recording
from sortal.core.data.recordings.recording import Hints, Recording, unnamed_channel
from sortal.core.data.recordings.windowing import Windowing, pick_channels
from sortal.core.data.sources import Unavailable
from sortal.core.data.texts import size_of
from sortal.core.errors import SortalError, UnreadableError, count, some
from sortal.core.model.signal_specs import SignalSpec
from sortal.core.model.sound_specs import SoundSpec

_LEAST_WINDOWS = 4
"""A signal without times that is less than this many times as long may be at another rate."""
_SAMPLED_INPUTS = 8
_MOST_INTERVAL_BYTES = 2**20


@dataclass(frozen=True, kw_only=True)
class WindowSpec(SignalSpec):
    """Windows of recordings, which the graph takes as it takes any signal."""

    reader: ClassVar[str] = "windows"
    suffixes: ClassVar[tuple[str, ...]] = (*LOG_READERS, *RECORDING_READERS)
    cutting: Windowing
    own_rate: float | None = None
    """Set for one call: the rate of recordings that do not state theirs."""

    def __post_init__(self) -> None:
        if isinstance(self.cutting, dict):  # As the model file stores it.
            object.__setattr__(self, "cutting", Windowing(**self.cutting))

    @property
    def details(self) -> tuple[str, ...]:
        return ("time", "end")

    def with_leads(self, leads: str | Sequence[str]) -> "WindowSpec":
        names = [name.strip() for name in (leads.split(",") if isinstance(leads, str) else leads)]
        if len(names) != self.channels:
            raise SortalError(
                f"--leads names {count(len(names), 'channel')}, and the model takes "
                f"{some(self.cutting.channels, 15)}. Name one for each, in that order."
            )
        return replace(self, cutting=replace(self.cutting, channels=names), names=())

    def examples(self, inputs: Any) -> Iterator[Example]:
        inputs = [inputs] if is_frame(inputs) else inputs
        if isinstance(inputs, list | tuple):
            inputs = [frame_as_log(x, at) if is_frame(x) else x for at, x in enumerate(inputs)]
        return super().examples(inputs)

    def takes(self, entry: FileEntry) -> bool:
        """Labels that lie among recordings are passed over."""
        is_table = entry.suffix in LOG_READERS and size_of(entry.source) < _MOST_INTERVAL_BYTES
        return super().takes(entry) and not (is_table and read_intervals(entry, None))

    def opened(self, example: Example) -> Recording:
        rate = self.own_rate or self.cutting.rate
        return open_recording(
            example.source, example.name, Hints(None, rate, self.cutting.channels)
        )

    def parts_of(self, example: Example) -> Iterator[Example]:
        try:
            return self.cutting.cut(example, self.opened(example))
        except UnreadableError as error:
            return iter([replace(example, source=Unavailable(str(error)))])


@dataclass(frozen=True, kw_only=True)
class _LongerSpec(WindowSpec):
    """For one call of a model of windows that the user cut. Other inputs are read as ever."""

    suffixes: ClassVar[tuple[str, ...]] = (*WindowSpec.suffixes, *SignalSpec.suffixes)

    def parts_of(self, example: Example) -> Iterator[Example]:
        if self.is_recording(example):
            return super().parts_of(example)
        return SignalSpec.parts_of(self, example)

    def is_recording(self, example: Example) -> bool:
        """Whether it has the model's channels, and cannot be one signal at another rate."""
        with suppress(UnreadableError):
            hints = Hints(None, self.own_rate, self.cutting.channels)
            recording = open_recording(example.source, example.name, hints)
            channels = pick_channels(recording.channels, self.cutting.channels)
            if len(recording.channels) > self.channels and not self.names:
                return False  # A signal in each row.
            is_sure = recording.rate and self.cutting.rate
            wanted = self.cutting.size_in(recording) * (2 if is_sure else _LEAST_WINDOWS)
            for stretch in recording.stretches(channels):
                if (wanted := wanted - len(stretch)) <= 0:
                    return True
        return False


def windowing_for(spec: object, rate: float | None = None) -> Windowing | None:
    """What cuts a recording into windows like those that the user cut for this model."""
    if not isinstance(spec, SignalSpec) or not spec.steps:
        return None
    tick = spec.step and likely_tick(spec.step)
    # Where the model's rate is unknown, it is taken to be the recording's.
    rate = round_rate(1 / (spec.step * tick)) if spec.step and tick else rate
    names = spec.names or list(map(unnamed_channel, range(spec.channels)))
    return Windowing(window=spec.steps / (rate or 1), rate=rate, channels=names)


def for_recordings(spec: SignalSpec, inputs: Any, rate: float | None) -> SignalSpec:
    """The spec for one call: with a timeline, if a first few of the inputs are recordings."""
    if rate is not None and not 0 < rate <= 1e6:
        raise SortalError(f"--rate is {rate}; it must be above 0, up to 1,000,000 Hz.")
    if isinstance(spec, WindowSpec | SoundSpec):
        return replace(spec, own_rate=rate) if rate else spec
    if spec.cutting or not (windowing := windowing_for(spec, rate)) or isinstance(inputs, Iterator):
        return spec
    settings = {field.name: getattr(spec, field.name) for field in fields(spec)}
    settings.update(cutting=windowing, own_rate=rate)
    longer = _LongerSpec(**settings)
    given = as_sequence(inputs, spec.is_one_array)
    if not isinstance(given, list | tuple):  # A batch of signals.
        return spec
    sample = islice(expand_inputs(given, longer.takes), _SAMPLED_INPUTS)
    is_long = (longer.is_recording(one) for one in sample if _may_be_long(one, spec))
    return longer if any(is_long) else spec


def _may_be_long(example: Example, spec: SignalSpec) -> bool:
    """Each number takes two bytes at least."""
    if isinstance(source := example.source, Path) and source.suffix in spec.suffixes:
        return not 0 < size_of(source) < 4 * (spec.steps or 0)
    return True
