"""The learnt part of a pixel model, as ONNX.

Each patch's tokens, with its neighbours', give a short code for each of its cells. The codes are
enlarged, and go with each pixel's colour and surroundings into a small perceptron.
"""

from typing import NamedTuple

import numpy as np

from sortal.core.model.graph import Graph

CELLS = 2
"""Along a patch's side."""
REACHES = (1, 3)
"""A patch is also given the means of the patches this near."""
BLURS = (1, 3)
"""Each is a mean of 3 x 3 pixels, this far apart, of the one before."""
COLOUR_WIDTH = 3 * (1 + len(BLURS))


class Layer(NamedTuple):
    matrix: np.ndarray
    """(inputs, outputs)."""
    bias: np.ndarray


class Layers(NamedTuple):
    patch: Layer
    codes: Layer
    first: Layer
    second: Layer
    scores: Layer


def add_colours(graph: Graph, picture: str) -> str:
    """(COLOUR_WIDTH, pixels): red, green and blue, as they are and blurred twice."""
    stack = [graph.cast(graph("Transpose", picture, perm=[2, 0, 1]), np.float32)]
    for spacing in BLURS:
        blurred = graph("Pad", stack[-1], [0, spacing, spacing] * 2, mode="edge")
        for axis in (1, 2):  # Sums of slices are faster than a Conv on three channels.
            spans = (0, -2 * spacing), (spacing, -spacing), (2 * spacing, 2**31)
            first, *others = (graph("Slice", blurred, [a], [b], [axis]) for a, b in spans)
            blurred = graph("Add", graph("Add", first, others[0]), others[1])
        stack.append(graph("Mul", blurred, 1 / 9))
    return graph("Reshape", graph("Concat", *stack, axis=0), [COLOUR_WIDTH, -1])


def add_head(graph: Graph, layers: Layers, picture: str, tokens: str) -> str:
    """The scores (1, classes, height, width)."""
    sides = graph("Shape", picture, end=2)
    codes = _enlarged(graph, _codes(graph, layers, tokens), sides)
    joined = graph("Concat", codes, add_colours(graph, picture), axis=0)
    values = graph("Reshape", joined, graph("Concat", [1, -1], sides, axis=0))
    for layer in (layers.first, layers.second):
        values = graph("Relu", _at_each_place(graph, layer, values))
    return _at_each_place(graph, layers.scores, values)


def _at_each_place(graph: Graph, layer: Layer, planes: str) -> str:
    return graph("Conv", planes, layer.matrix.T[:, :, None, None], layer.bias)


def _codes(graph: Graph, layers: Layers, tokens: str) -> str:
    """(1, code width, rows of cells, columns of cells)."""
    summed = graph("MatMul", graph.cast(tokens, np.float32), layers.patch.matrix)
    hidden = graph("Relu", graph("Add", summed, layers.patch.bias))
    planes = graph("Unsqueeze", graph("Transpose", hidden, perm=[2, 0, 1]), [0])
    around = [
        graph("AveragePool", planes, kernel_shape=[2 * reach + 1] * 2, pads=[reach] * 4)
        for reach in REACHES
    ]
    both = graph("Concat", planes, *around, axis=1)
    codes = _at_each_place(graph, layers.codes, both)
    return graph("DepthToSpace", codes, blocksize=CELLS)


def _enlarged(graph: Graph, codes: str, sides: str) -> str:
    """Bilinearly, to (code width, pixels). Two products are several times faster than Resize."""

    def interpolation(axis: int) -> str:
        cells = graph("Shape", codes, start=2 + axis, end=3 + axis)
        unit = graph("EyeLike", graph("ConstantOfShape", graph("Concat", cells, cells, axis=0)))
        shape = graph("Concat", cells, graph("Gather", sides, [axis]), axis=0)
        return graph("Resize", unit, "", "", shape, mode="linear")

    wide = graph("MatMul", graph("Squeeze", codes, [0]), interpolation(1))
    return graph("Reshape", graph("MatMul", graph("Transpose", interpolation(0)), wide), [0, -1])
