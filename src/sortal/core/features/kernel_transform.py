"""A convolution-kernel transform for signals, after MiniRocket (Dempster et al. 2021), in ONNX.

Each feature is the share of steps at which one of 84 fixed kernels, at one dilation, exceeds one
threshold. Departures from the paper: every convolution is padded, so that any length is taken;
thresholds are quantiles over several signals rather than one; and long signals also get `peaks`.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sortal.core.features.extractor import finish_features
from sortal.core.features.peaks import add_peaks
from sortal.core.model.graph import Graph

TAPS = 9
KERNELS = np.array(
    [[2 if tap in high else -1 for tap in range(TAPS)] for high in combinations(range(TAPS), 3)],
    dtype=np.float32,
)
_MOST_DILATIONS = 16
_LEAST_STEPS = 4000
"""A long signal's shares are taken from about this many steps; its peaks, from all."""
_MOST_STEPS_WITHOUT_PEAKS = 1000
"""Up to here the shares show a brief event, and peaks would only add noise."""
_LEVEL_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
_GOLDEN_STEP = (5**0.5 - 1) / 2


def has_peaks(signals: list[np.ndarray]) -> bool:
    """Whether a block of peaks comes before the shares."""
    return max(signal.shape[1] for signal in signals) > _MOST_STEPS_WITHOUT_PEAKS


def kernel_graph(
    signals: list[np.ndarray],
    features: int,
    seed: int,
    add_features: Callable[[Graph, np.random.Generator], list[tuple[str, int]]] = lambda *_: [],
    *,
    centred: bool = False,
) -> tuple[bytes, tuple[int, ...]]:
    """The graph, scaled to suit these signals, and the widths of its blocks of features.

    With `centred`, each signal is padded at its own level, and that level gets a few features of
    its own. Otherwise a sensor's offset shows in most shares, and tells people or days apart.
    """
    random = np.random.default_rng(seed)
    channels, steps = len(signals[0]), int(np.median([signal.shape[1] for signal in signals]))
    joined = np.concatenate([one[:, :: -(-one.shape[1] // 2000)] for one in signals], axis=1)
    mean, deviation = joined.mean(axis=1, keepdims=True), joined.std(axis=1, keepdims=True) + 1e-30

    graph = Graph()
    given = graph.input("signal", np.float32, ["batch", channels, "steps"])
    scaled = graph("Div", graph("Sub", given, mean), deviation)
    level = graph("ReduceMean", scaled, [2], keepdims=1) if centred else None
    shaped = graph("Sub", scaled, level) if level else scaled
    origins = [one.mean(axis=1, keepdims=True) if centred else mean for one in signals]
    per_kernel = max(1, features // len(KERNELS))
    spread = np.geomspace(1, max(1, (steps - 1) / (TAPS - 1)), min(per_kernel, _MOST_DILATIONS))
    dilations = spread.astype(int)[np.arange(per_kernel) % len(spread)]
    shares = (np.arange(1, per_kernel * len(KERNELS) + 1) * _GOLDEN_STEP % 1).reshape(
        per_kernel, -1
    )

    blocks, stride = [], min(signal.shape[1] for signal in signals) // _LEAST_STEPS
    for index, dilation in enumerate(np.unique(dilations).tolist()):
        weights = KERNELS[:, None, :] * _channel_choices(channels, random)[:, :, None]
        chosen = random.permutation(len(signals))[: max(2, 3000 // steps)]
        responses = np.hstack(
            [_respond((signals[i] - origins[i]) / deviation, weights, dilation) for i in chosen]
        )
        responses.sort(axis=1)
        # Strides differ, so that no one period in the signal can keep step with them all.
        strides = [stride + index % 4 if stride > 1 else 1]
        convolved = graph(
            "Conv", shaped, weights, dilations=[dilation], pads=[4 * dilation] * 2, strides=strides
        )
        for levels in shares[dilations == dilation]:
            thresholds = responses[
                np.arange(len(KERNELS)), (levels * responses.shape[1]).astype(int)
            ]
            # The nudge keeps a flat stretch, where all responses tie, from flickering.
            above = graph("Greater", convolved, thresholds[:, None] + np.float32(1e-3))
            share = graph("ReduceMean", graph.cast(above, np.float32), [2], keepdims=0)
            # Near-equal means make the angle between two rows follow their distance.
            blocks.append(graph("Add", share, levels - 0.85))
    widths = [len(blocks) * len(KERNELS)]
    if level and not has_peaks(signals):  # Peaks hold the level already.
        blocks.append(_level_features(graph, level, (np.hstack(origins) - mean) / deviation))
        widths[0] += channels * len(_LEVEL_SHARES)
    if has_peaks(signals):
        peaks, width = add_peaks(graph, scaled, channels, max(one.shape[1] for one in signals))
        blocks, widths = [peaks, *blocks], [width, *widths]
    for value, width in add_features(graph, random):
        blocks.append(value)
        widths.append(width)
    return finish_features(graph, graph("Concat", *blocks, axis=1), sum(widths)), tuple(widths)


def _level_features(graph: Graph, level: str, usual: np.ndarray) -> str:
    """Soft thresholds on each channel's level, at quantiles of the `usual` (channels, signals)."""
    cuts = np.quantile(usual, _LEVEL_SHARES, axis=1).T.astype(np.float32)
    sharpness = (4 / (usual.std(axis=1, keepdims=True) + 1e-3)).astype(np.float32)
    return graph("Flatten", graph("Sigmoid", graph("Mul", graph("Sub", level, cuts), sharpness)))


def _channel_choices(channels: int, random: np.random.Generator) -> np.ndarray:
    """For each kernel, the few channels that it sums."""
    counts = (2 ** random.uniform(0, np.log2(min(channels, TAPS) + 1), len(KERNELS))).astype(int)
    ranks = random.random((len(KERNELS), channels)).argsort(axis=1)
    return (ranks < counts[:, None]).astype(np.float32)


def _respond(signal: np.ndarray, weights: np.ndarray, dilation: int) -> np.ndarray:
    """What the graph's convolution gives, at a bounded number of steps."""
    padded = np.pad(signal, ((0, 0), (4 * dilation,) * 2))
    steps = np.arange(0, signal.shape[1], 1 + signal.shape[1] // 2000)
    windows = padded[:, dilation * np.arange(TAPS)[:, None] + steps]
    return np.asarray(weights.reshape(len(weights), -1) @ windows.reshape(-1, len(steps)))
