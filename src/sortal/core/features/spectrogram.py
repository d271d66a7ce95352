"""A spectrogram in standard ONNX operators, so that the model file takes plain samples."""

from dataclasses import dataclass

import numpy as np

from sortal.core.model.graph import Graph
from sortal.core.model.sound_pictures import RANGE_DB, mel_centres, triangles

_FRAME_SECONDS, _LEAST_FRAMES = 0.025, 128
_MOST_FRAME = 1280


@dataclass(frozen=True)
class Spectrogram:
    """Lengths are in samples."""

    frame: int
    hop: int
    centres: tuple[float, ...]
    """Of the bands, in cycles a sample, with one more at each end."""
    scales: tuple[float, ...] = (1.0,)
    """By channel, what brings its values near one."""

    @classmethod
    def for_sound(cls, rate: float, steps: int) -> "Spectrogram":
        """Mel bands. Short clips get closer frames, and very short ones shorter frames."""
        frame = max(8, min(round(_FRAME_SECONDS * rate), _MOST_FRAME, steps // 8))
        centres = mel_centres(rate, int(np.clip(frame // 3, 8, 128)))
        return cls(frame, _hop(frame, steps), tuple(centres.tolist()))

    @classmethod
    def for_signals(cls, scales: list[float], steps: int) -> "Spectrogram":
        """Even bands, as a machine's harmonics are evenly spaced."""
        frame = int(np.clip(steps // 8, 64, 512))
        centres = np.linspace(0, 0.5, min(frame // 2, 128) + 2)
        return cls(frame, _hop(frame, steps), tuple(centres.tolist()), tuple(scales))

    @property
    def channels(self) -> int:
        return len(self.scales)

    @property
    def bands(self) -> int:
        return len(self.centres) - 2

    def add_power(self, graph: Graph) -> str:
        """Add the `signal` input. Gives the power (channels, bands, frames) of one example."""
        given = graph.input("signal", np.float32, [1, self.channels, "steps"])
        samples = graph("Reshape", given, [self.channels, 1, -1])
        centred = graph("Sub", samples, graph("ReduceMean", samples, [2]))
        scaled = graph("Mul", centred, np.reshape(self.scales, (-1, 1, 1)))
        bounded = graph("Clip", scaled, -1e9, 1e9)
        bins = min(self.frame // 2, int(self.centres[-1] * self.frame)) + 1
        pads = [self.frame // 2, self.frame - self.frame // 2]
        parts = graph("Conv", bounded, self._waves(graph, bins), strides=[self.hop], pads=pads)
        filters = triangles(np.array(self.centres) * self.frame, bins)
        return graph("MatMul", np.tile(filters, 2), graph("Mul", parts, parts))

    def _waves(self, graph: Graph, bins: int) -> str:
        """The Fourier basis, which is worked out on loading to keep the file small.

        A convolution is faster than the STFT operator, and more runtimes have it.
        """
        steps, cycles = np.arange(self.frame), np.arange(bins)[:, None, None]
        turns = graph.cast(graph("Mod", graph("Mul", cycles, steps), self.frame), np.float32)
        angles = graph("Mul", turns, 2 * np.pi / self.frame)
        waves = graph("Concat", graph("Cos", angles), graph("Sin", angles), axis=0)
        window = np.hanning(self.frame)
        return graph("Mul", waves, window / window.sum())


def _hop(frame: int, steps: int) -> int:
    return max(1, frame // 8, min(round(0.4 * frame), steps // _LEAST_FRAMES))


def relative(graph: Graph, power: str, range_db: float = RANGE_DB) -> str:
    """Decibels, from 0 to 1 at the loudest point, so that a microphone's gain changes nothing."""
    share = graph("Div", power, graph("Add", graph("ReduceMax", power), 1e-30))
    logarithm = graph("Log", graph("Max", share, 10 ** (-range_db / 10)))
    return graph("Add", graph("Mul", logarithm, 10 / np.log(10) / range_db), 1.0)
