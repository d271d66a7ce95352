"""Features of a spectrogram: what the picture backbone sees in it, its texture and its course.

None of them changes with the signal's overall level.
"""

from dataclasses import dataclass

import numpy as np

from sortal.core.features.extractor import Extractor, finish_features
from sortal.core.features.spectrogram import Spectrogram, relative
from sortal.core.model.graph import Graph
from sortal.core.model.sound_pictures import triangles

_TIME_SCALES = 6
_MOST_CHANNELS = 3
"""More are summed, or their textures would drown all else."""
_SLOTS, _CEPSTRA, _COURSE_BANDS = 12, 12, 24


@dataclass(frozen=True)
class SpectrogramGraph:
    serialized: bytes
    blocks: tuple[int, ...]
    embedding: slice


def spectrogram_graph(
    spectrogram: Spectrogram, texture_bands: int, backbone: Extractor | None
) -> SpectrogramGraph:
    graph = Graph()
    power = spectrogram.add_power(graph)
    summed = graph("ReduceSum", power, [0])
    apart = spectrogram.channels if spectrogram.channels <= _MOST_CHANNELS else 1
    bands = min(texture_bands, spectrogram.bands - 1)
    texture = _texture(graph, power if apart > 1 else summed, spectrogram.bands, bands)
    course, course_width = _course(graph, summed, spectrogram.bands)
    features = graph("Concat", texture, course, axis=1)
    blocks: tuple[int, ...] = (apart * bands * (4 + 3 * _TIME_SCALES), course_width)
    embedding = slice(0, sum(blocks))
    if backbone is not None:
        features = graph("Concat", _seen(graph, summed, backbone), features, axis=1)
        blocks, embedding = (sum(backbone.blocks), *blocks), backbone.embedding
    serialized = finish_features(graph, features, sum(blocks))
    return SpectrogramGraph(serialized, blocks, embedding)


def _seen(graph: Graph, power: str, backbone: Extractor) -> str:
    """The whole spectrogram as a grey picture, with high pitch on top, through the backbone."""
    grey = graph.cast(graph("Mul", graph("Relu", relative(graph, power)), 255.0), np.uint8)
    upright = graph("Slice", graph("Transpose", grey, perm=[1, 2, 0]), [-1], [-(2**31)], [0], [-1])
    return graph.include(backbone.graph, {"picture": graph("Tile", upright, [1, 1, 3])})[0]


def _fewer_bands(graph: Graph, values: str, bands: int, wanted: int) -> str:
    centres = (np.arange(-1, wanted + 1) + 0.5) * bands / wanted - 0.5
    return graph("MatMul", triangles(centres, bands), values)


def _texture(graph: Graph, power: str, bands: int, wanted: int) -> str:
    """For each band: its level, how it rises and falls at several speeds, and how tonal it is."""
    levels = relative(graph, _fewer_bands(graph, power, bands, wanted))
    # Loud moments weigh more, so that the silence around a sound does not water it down.
    loudness = graph("Pow", graph("Add", graph("ReduceSum", power, [1]), 1e-30), 0.15)
    weights = graph("Div", loudness, graph("ReduceSum", loudness, [2]))

    def weighted(values: str) -> str:
        return graph("ReduceSum", graph("Mul", values, weights), [2])

    def logarithm(values: str, floor: float) -> str:
        return graph("Log", graph("Add", graph("Relu", values), floor))

    offsets = graph("Sub", levels, mean := weighted(levels))
    spread = graph("Sqrt", weighted(graph("Mul", offsets, offsets)))
    parts = [mean, graph("ReduceMax", levels, [2]), spread]
    for _ in range(_TIME_SCALES):
        padded = graph("Pad", levels, [0, 0, 0, 0, 0, 1], mode="edge")
        change = _differences(graph, padded, axis=2)
        parts += [
            logarithm(graph("ReduceMean", graph("Abs", change), [2]), 1e-3),
            logarithm(graph("ReduceMax", change, [2]), 1e-2),
            logarithm(graph("ReduceMax", graph("Neg", change), [2]), 1e-2),
        ]
        levels = graph("AveragePool", padded, kernel_shape=[2], strides=[2])
    ridges = weighted(graph("Abs", _differences(graph, relative(graph, power), axis=1)))
    parts.append(logarithm(_fewer_bands(graph, ridges, bands - 1, wanted), 1e-3))
    return graph("Reshape", graph("Concat", *parts, axis=1), [1, -1])


def _differences(graph: Graph, values: str, axis: int) -> str:
    later = graph("Slice", values, [1], [2**31], [axis])
    return graph("Sub", later, graph("Slice", values, [0], [-1], [axis]))


def _course(graph: Graph, power: str, bands: int) -> tuple[str, int]:
    """The spectrum's shape at even steps through the loud part, wherever and however long that is.

    Its mean is taken apart, as that is mostly the voice and the microphone.
    """
    wanted = min(bands, _COURSE_BANDS)
    coarse = _fewer_bands(graph, power, bands, wanted)
    loud = graph("Add", relative(graph, graph("ReduceSum", coarse, [1]), 30), 1e-6)
    shares = graph("Div", loud, graph("ReduceSum", loud))
    progress = graph("Sub", graph("CumSum", shares, 2), graph("Mul", shares, 0.5))
    away = graph("Sub", graph("Mul", progress, float(_SLOTS)), np.arange(_SLOTS)[:, None] + 0.5)
    near = graph("Mul", graph("Exp", graph("Neg", graph("Mul", away, away))), graph("Relu", shares))
    near = graph("Add", near, 1e-12)
    slots = graph("Transpose", graph("Div", near, graph("ReduceSum", near, [2])), perm=[0, 2, 1])
    orders = np.arange(min(wanted, _CEPSTRA))[:, None]
    cosines = np.cos(np.pi * orders * (np.arange(wanted) + 0.5) / wanted) * (2 / wanted) ** 0.5
    cepstra = graph("MatMul", cosines, graph("MatMul", relative(graph, coarse, 50), slots))
    mean = graph("ReduceMean", cepstra, [2])
    joined = graph("Concat", graph("Sub", cepstra, mean), mean, axis=2)
    return graph("Reshape", joined, [1, -1]), len(orders) * (_SLOTS + 1)
