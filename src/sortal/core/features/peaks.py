"""Features that show a brief event in a long signal: its extremes, at several time scales.

An event of three samples moves a share of 40,000 steps by less than chance does. It moves a
maximum by its whole height.
"""

import numpy as np

from sortal.core.model.graph import Graph

_FILTERS = np.array([[0, 1, 0], [-1, 2, -1], [-1, 0, 1]], dtype=np.float32)
"""The level, a spike and a step."""
_MOST_SCALES, _LEAST_STEPS = 10, 16
_STILL = 0.01
"""Changes below this share of a deviation count as none."""


def add_peaks(graph: Graph, scaled: str, channels: int, steps: int) -> tuple[str, int]:
    """From every step of a value (batch, channels, steps), features and their number."""

    def filtered(value: str, filters: np.ndarray, tracks: int) -> str:
        # Padding with zeros would put a step at each end, which could hide the event.
        padded = graph("Pad", value, [0, 0, 1, 0, 0, 1], mode="edge")
        return graph("Conv", padded, np.tile(filters, (tracks, 1))[:, None], group=tracks)

    bounded = graph("Clip", scaled, -1e6, 1e6)  # A channel that was flat in training has no scale.
    # A burst of noise and a drop-out leave the level as it is, but not the roughness.
    change = graph("Abs", filtered(bounded, _FILTERS[1:2], channels))
    tracks = graph("Concat", bounded, graph("Log", graph("Add", change, _STILL)), axis=1)

    extremes = []
    for scale in range(int(np.clip(np.log2(steps / _LEAST_STEPS) + 1, 1, _MOST_SCALES))):
        if scale:
            even = graph("Pad", tracks, [0, 0, 0, 0, 0, 1], mode="edge")
            tracks = graph("AveragePool", even, kernel_shape=[2], strides=[2])
        responses = filtered(tracks, _FILTERS, 2 * channels)
        extremes += [graph(end, responses, [2], keepdims=0) for end in ("ReduceMax", "ReduceMin")]
    peaks = graph("Asinh", graph("Concat", *extremes, axis=1))
    return peaks, len(extremes) * 2 * channels * len(_FILTERS)
