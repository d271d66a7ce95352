"""Sound clips: short files that are one example each. They are decoded only when needed."""

from collections import Counter
from dataclasses import dataclass, replace
from math import gcd
from typing import TypeGuard

import numpy as np

from sortal.core.data.dataset import Cutting, Dataset
from sortal.core.data.options import DataOptions
from sortal.core.data.recordings.recording import Recording
from sortal.core.data.recordings.sound import SOUND_CHANNELS, SoundRecording
from sortal.core.data.recordings.windowing import Windowing, resampled
from sortal.core.data.signals import MAX_SIGNAL_VALUES, as_signal
from sortal.core.data.sources import Signal
from sortal.core.errors import SortalError, UnreadableError, count

_MOST_CLIP_SECONDS = 60
"""Files that are usually longer give more examples, and a better model, as windows."""
_TIMES_LONGER = 3
_LEAST_SECONDS = 0.005


@dataclass(frozen=True, kw_only=True)
class Clips:
    """What a model's clips were like, in Hz and seconds. The model file stores it."""

    rate: float
    shortest: float
    usual: float
    window: float
    """The length that nine in ten clips kept within."""

    @property
    def reader(self) -> str:
        return "sound"

    @property
    def longest(self) -> float:
        """Anything longer gets a timeline."""
        return _TIMES_LONGER * self.window

    @property
    def windowing(self) -> Windowing:
        return Windowing(window=self.window, rate=self.rate, channels=SOUND_CHANNELS)

    def signal(self, recording: Recording) -> Signal:
        """At the model's rate. A far shorter clip is repeated, as stretching would change it."""
        own_rate, parts, steps = recording.rate or self.rate, [], 0
        for stretch in recording.stretches(range(len(recording.channels))):
            parts.append(stretch.samples.mean(axis=0))
            if (steps := steps + len(stretch)) * max(1, self.rate / own_rate) > MAX_SIGNAL_VALUES:
                raise UnreadableError("is too long for one clip; give --window to cut it up")
        if steps / own_rate < min(_LEAST_SECONDS, self.shortest / 2):
            raise UnreadableError(f"has {count(steps, 'sample')}, too few for a sound")
        if not (samples := np.concatenate(parts)).any():
            raise UnreadableError("is silent")
        samples = _at_rate(as_signal(samples).samples, round(own_rate), round(self.rate))
        repeats = int(self.shortest * own_rate / steps)
        return Signal(np.tile(samples, repeats) if repeats > 1 else samples)


def _at_rate(samples: np.ndarray, own: int, wanted: int) -> np.ndarray:
    """A whole number of the two rates' common periods keeps the filter short."""
    period, steps = own // gcd(own, wanted), samples.shape[1]
    padded = np.pad(samples, ((0, 0), (0, -steps % period)), "edge")
    return resampled(padded, padded.shape[1] * wanted // own)[:, : -(-steps * wanted // own)]


def is_sound(cutting: Cutting | None) -> TypeGuard[Clips | Windowing]:
    """Whether the examples are clips, or windows of sound files."""
    if isinstance(cutting, Windowing):
        return tuple(cutting.channels) == SOUND_CHANNELS
    return isinstance(cutting, Clips)


def as_clips(
    dataset: Dataset, options: DataOptions, learnt: Cutting | None = None
) -> Dataset | None:
    """None for recordings that are to be cut into windows. `learnt` is a model's cutting."""
    examples = [one for one in dataset.examples if isinstance(one.source, Recording)]
    sounds = [one.source for one in examples if isinstance(one.source, SoundRecording)]
    if len(sounds) <= len(examples) / 2 or options.window:
        return None
    usual = np.median([one.seconds for one in sounds])
    if learnt is not None:
        if not isinstance(learnt, Clips) or usual > learnt.longest:
            return None
        clips = learnt
    elif usual > _MOST_CLIP_SECONDS:
        return None
    else:
        pairs = [(one.part, one.source) for one in examples]
        scored = dataset.scored_part or None
        own = [s for part, s in pairs if part != scored and isinstance(s, SoundRecording)]
        clips = _described(own or sounds, options.rate)
    if options.leads:
        raise SortalError("--leads is not for sound, whose channels are mixed. Leave the flag out.")
    rates = Counter(one.rate for one in sounds)
    notes = dataset.notes
    if others := len(sounds) - rates[clips.rate]:
        notes += (f"Resampled {count(others, 'clip')} to {clips.rate:g} Hz.",)
    layout = f"sound clips of about {usual:.2g} s at {clips.rate:g} Hz, {dataset.layout}"
    return replace(dataset, layout=layout, notes=notes, holds_records=False, cutting=clips)


def _described(sounds: list[SoundRecording], rate: float | None) -> Clips:
    """The rate is one that nine in ten reach, or the pitch at which a file ends would be a cue."""
    shortest, usual, window = np.quantile([one.seconds for one in sounds], [0, 0.5, 0.9]).tolist()
    return Clips(
        rate=rate or int(np.quantile([one.rate for one in sounds], 0.1, method="lower")),
        shortest=float(f"{shortest:.3g}"),
        usual=float(f"{usual:.3g}"),
        window=float(f"{window:.2g}"),
    )
