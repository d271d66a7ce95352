"""DINOv2 (Oquab et al. 2023, arXiv:2304.07193) as an ONNX graph, built from its weights."""

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from sortal.core.errors import SortalError
from sortal.core.features.cache import Cache
from sortal.core.features.extractor import Extractor, finish_features, resize_picture
from sortal.core.features.weights import Weights
from sortal.core.model.graph import Graph
from sortal.core.model.runtime import has_gpu
from sortal.core.model.specs import PictureSpec

Precision = Literal["int8", "float32"]


class ModelConfig(NamedTuple):
    name: str
    weights: Weights
    width: int
    taps: tuple[int, ...]
    """Each block here gives its class token, and the mean and deviation of its patch tokens."""
    float_blocks: tuple[int, ...]
    """Those whose perceptron meets outliers, which int8 would drown all else for."""


SMALL = ModelConfig(
    "DINOv2-S",
    Weights(
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        licence="Apache-2.0",
    ),
    width=384,
    taps=(6, 9, 11, 12),
    float_blocks=(1,),
)
BASE = ModelConfig(
    "DINOv2-B",
    Weights(
        repository="facebook/dinov2-base",
        revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        sha256="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        licence="Apache-2.0",
    ),
    width=768,
    taps=(3, 6, 9, 12),
    float_blocks=(8, 9),
)
PATCH, HEAD_WIDTH, DEPTH = 14, 64, 12

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def dinov2(
    size: int,
    weights_folder: str | os.PathLike[str] | None = None,
    variant: ModelConfig = SMALL,
    *,
    precision: Precision | None = None,
) -> Extractor:
    """The extractor for pictures squeezed to `size` pixels a side.

    The precision is by default int8, but for a GPU.
    """
    quantised = precision == "int8" if precision else not has_gpu()
    if size % PATCH or not 2 * PATCH <= size <= 37 * PATCH:
        raise SortalError(f"size is {size}; it must be a multiple of {PATCH} from 28 to 518.")
    code = b"".join(Path(__file__).with_name(f).read_bytes() for f in ("dinov2.py", "extractor.py"))
    key = hashlib.sha256(code + repr((size, variant, quantised)).encode()).digest()
    with Cache("graphs") as cache:
        if (graph := cache.get(key)) is None:
            graph = build_graph(
                variant.weights.load(weights_folder), size, variant, quantised=quantised
            )
            cache.put(key, graph)
    tap = 3 * variant.width
    return Extractor(
        name=f"{variant.name} at {size} px",
        licence=variant.weights.licence,
        spec=PictureSpec(size),
        graph=graph,
        blocks=(tap,) * len(variant.taps),
        embedding=slice(tap * (len(variant.taps) - 1), tap * len(variant.taps) - variant.width),
        add_patch_features=partial(_patch_features, side=size // PATCH, taps=variant.taps),
    )


def build_graph(
    weights: dict[str, np.ndarray],
    size: int,
    variant: ModelConfig,
    *,
    quantised: bool = True,
) -> bytes:
    graph = Graph()
    tokens = _embed(graph, weights, size)
    features = []
    for block in range(1, DEPTH + 1):
        tokens = add_block(graph, weights, tokens, block, variant, quantised=quantised)
        if block in variant.taps:
            features += _tap(graph, weights, tokens, block, (size // PATCH) ** 2)
    return finish_features(graph, graph("Concat", *features, axis=1), variant.width * len(features))


def add_block(
    graph: Graph,
    weights: dict[str, np.ndarray],
    tokens: str,
    block: int,
    variant: ModelConfig,
    *,
    quantised: bool,
) -> str:
    """One transformer block, counted from 1, on any number of tokens."""
    prefix = f"encoder.layer.{block - 1}."
    own = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
    tokens = graph("Add", tokens, _attention(graph, own, tokens, quantised))
    in_int8 = quantised and block not in variant.float_blocks
    return graph("Add", tokens, _perceptron(graph, own, tokens, in_int8))


def patch_projection(weights: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias for pixels from 0 to 1, with their normalisation folded in."""
    kernel = weights["embeddings.patch_embeddings.projection.weight"] / _DEVIATION[:, None, None]
    bias = weights["embeddings.patch_embeddings.projection.bias"] - kernel.sum(axis=(2, 3)) @ _MEAN
    return kernel, bias


def _embed(graph: Graph, weights: dict[str, np.ndarray], size: int) -> str:
    """Tokens (1 + patches, width)."""
    side = size // PATCH
    squares = graph("Reshape", resize_picture(graph, size, size), [3, side, PATCH, side, PATCH])
    patches = graph("Reshape", graph("Transpose", squares, perm=[1, 3, 0, 2, 4]), [side**2, -1])
    kernel, bias = patch_projection(weights)

    positions = weights["embeddings.position_embeddings"][0]
    planes = positions[1:].T.reshape(-1, 37, 37)
    resized = [Image.fromarray(p).resize((side, side), Image.Resampling.BICUBIC) for p in planes]
    offsets = np.reshape(np.array(resized), (len(bias), -1)).T + bias

    projected = graph(
        "MatMul", graph.cast(patches, np.float32), kernel.reshape(len(bias), -1).T / 255
    )
    class_token = weights["embeddings.cls_token"][0] + positions[0]
    return graph("Concat", class_token, graph("Add", projected, offsets), axis=0)


def _attention(graph: Graph, weights: dict[str, np.ndarray], tokens: str, quantised: bool) -> str:
    width = len(weights["norm1.bias"])
    scales = {"query": HEAD_WIDTH**-0.5, "key": 1, "value": 1}
    matrix, bias = (
        np.concatenate([weights[f"attention.attention.{n}.{kind}"] * s for n, s in scales.items()])
        for kind in ("weight", "bias")
    )
    joined = _linear(graph, *_normalise(graph, weights, "norm1", tokens, matrix.T, bias), quantised)
    heads = graph(
        "Transpose",
        graph("Reshape", joined, [-1, 3 * width // HEAD_WIDTH, HEAD_WIDTH]),
        perm=[1, 0, 2],
    )
    query, key, value = graph.node("Split", [heads], [""] * 3, axis=0, num_outputs=3)
    shares = graph("Softmax", graph("MatMul", query, graph("Transpose", key, perm=[0, 2, 1])))
    mixed = graph("Transpose", graph("MatMul", shares, value), perm=[1, 0, 2])
    output = _scaled(weights, "attention.output.dense", "layer_scale1")
    return _linear(graph, graph("Reshape", mixed, [-1, width]), *output, quantised)


def _perceptron(graph: Graph, weights: dict[str, np.ndarray], tokens: str, quantised: bool) -> str:
    first = weights["mlp.fc1.weight"].T, weights["mlp.fc1.bias"]
    hidden = _linear(graph, *_normalise(graph, weights, "norm2", tokens, *first), quantised)
    second = _scaled(weights, "mlp.fc2", "layer_scale2")
    return _linear(graph, graph("Gelu", hidden), *second, quantised)


def _scaled(
    weights: dict[str, np.ndarray], layer: str, scale: str
) -> tuple[np.ndarray, np.ndarray]:
    factors = weights[f"{scale}.lambda1"]
    return weights[f"{layer}.weight"].T * factors, weights[f"{layer}.bias"] * factors


def _normalise(
    graph: Graph,
    weights: dict[str, np.ndarray],
    norm: str,
    tokens: str,
    matrix: np.ndarray,
    bias: np.ndarray,
) -> tuple[str, np.ndarray, np.ndarray]:
    """Layer norm, with its gains shared evenly with the next matrix: both then suit int8."""
    gains = weights[f"{norm}.weight"]
    kept = np.sqrt(np.abs(gains)) + np.float32(1e-3)
    normalised = graph("LayerNormalization", tokens, kept, epsilon=1e-6)
    return normalised, matrix * (gains / kept)[:, None], bias + weights[f"{norm}.bias"] @ matrix


def _linear(graph: Graph, x: str, matrix: np.ndarray, bias: np.ndarray, quantised: bool) -> str:
    if not quantised:
        return graph("Add", graph("MatMul", x, matrix), bias)
    # Processors without VNNI add each pair of neighbouring products in 16 bits. Keeping the
    # pair's weights within 128 together means that this never saturates.
    peak = np.maximum(abs(matrix).max(axis=0), abs(matrix[0::2] + matrix[1::2]).max(axis=0))
    steps = np.maximum(peak, 1e-12) / 127
    values, step, zero = graph.node("DynamicQuantizeLinear", [x], [""] * 3)
    sums = graph("MatMulInteger", values, np.rint(matrix / steps).astype(np.int8), zero)
    return graph("Add", graph("Mul", graph.cast(sums, np.float32), graph("Mul", step, steps)), bias)


def _tap(
    graph: Graph, weights: dict[str, np.ndarray], tokens: str, block: int, patches: int
) -> list[str]:
    final_norm = weights["layernorm.weight"], weights["layernorm.bias"]
    normalised = graph("LayerNormalization", tokens, *final_norm, epsilon=1e-6)
    names = [f"class_token_{block}", f"patch_tokens_{block}"]
    class_token, patch_tokens = graph.node("Split", [normalised, [1, patches]], names, axis=0)
    averaging = graph.constant(np.full((1, patches), 1 / patches))
    mean = graph("MatMul", averaging, patch_tokens)
    offsets = graph("Sub", patch_tokens, mean)
    squares = graph("Mul", offsets, offsets, name=f"squares_{block}")
    variance = graph("Add", graph("MatMul", averaging, squares), 1e-6)
    return [class_token, mean, graph("Sqrt", variance, name=f"deviation_{block}")]


def _patch_features(graph: Graph, side: int, taps: tuple[int, ...]) -> str:
    parts = []
    for block in taps:
        parts += [
            graph("Expand", f"class_token_{block}", [side**2, 1]),
            f"patch_tokens_{block}",
            graph("Div", f"squares_{block}", f"deviation_{block}"),
        ]
    return graph("Reshape", graph("Concat", *parts, axis=1), [side, side, -1])
