"""The input spec of a model that learnt from whole sound clips."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from sortal.core.data.dataset import Example, Place
from sortal.core.data.recordings.clips import Clips
from sortal.core.data.recordings.opening import SOUND_SUFFIXES, open_recording
from sortal.core.data.recordings.recording import HeldRecording, Hints, Recording
from sortal.core.data.recordings.sound import SoundRecording
from sortal.core.data.sources import Signal, Unavailable, ZipMember
from sortal.core.errors import UnreadableError
from sortal.core.model.signal_specs import SignalSpec


@dataclass(frozen=True, kw_only=True)
class SoundSpec(SignalSpec):
    """One answer for a clip, and a timeline for a recording that is far longer."""

    reader: ClassVar[str] = "sound"
    suffixes: ClassVar[tuple[str, ...]] = SOUND_SUFFIXES
    cutting: Clips
    own_rate: float | None = None
    """Set for one call: the rate of arrays."""

    def __post_init__(self) -> None:
        if isinstance(self.cutting, dict):  # As the model file stores it.
            object.__setattr__(self, "cutting", Clips(**self.cutting))

    @property
    def batch(self) -> int:
        return 1

    @property
    def details(self) -> tuple[str, ...]:
        return ("time", "end")

    def opened(self, example: Example) -> Recording:
        source, hints = example.source, Hints(rate=self.own_rate or self.cutting.rate)
        if isinstance(source, Path | ZipMember | bytes):
            return SoundRecording(source, example.name, hints)
        recording = open_recording(source, example.name, hints)
        if not isinstance(recording, HeldRecording):
            return recording
        mixed = [replace(one, samples=one.samples.mean(axis=0)[None]) for one in recording.held]
        return HeldRecording(mixed, recording.rate)

    def parts_of(self, example: Example) -> Iterator[Example]:
        try:
            recording = self.opened(example)
        except UnreadableError as error:
            return iter([replace(example, source=Unavailable(str(error)))])
        if (seconds := _seconds(recording)) > self.cutting.longest:
            return self.cutting.windowing.cut(example, recording)
        place = Place(time=0, end=round(seconds, 4))
        return iter([replace(example, source=recording, place=place)])

    def signal(self, example: Example) -> Signal:
        if isinstance(example.source, Signal):  # A window, which is at the model's rate already.
            return example.source
        return self.cutting.signal(self.opened(example))


def _seconds(recording: Recording) -> float:
    if isinstance(recording, SoundRecording):
        return recording.seconds
    return max(one.stop for one in recording.stretches([0]))
