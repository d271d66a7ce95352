"""DINOv2's patch tokens for a window of any size, which are the one costly step of a pixel map."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from PIL import Image

from sortal.core.features import dinov2
from sortal.core.features.cache import Cache
from sortal.core.model.graph import Graph
from sortal.core.model.runtime import has_gpu, open_session

TAPS = (3, 6, 9, 12)
TOKEN_WIDTH = len(TAPS) * dinov2.SMALL.width
EMBEDDING_WIDTH = 2 * dinov2.SMALL.width
TOKEN_STEP = 1 / 24
"""Tokens are kept as bytes, in steps of this many of their own deviations."""
_POSITION_SIDE = 16


class Encoded(NamedTuple):
    tokens: np.ndarray
    """Signed bytes (rows, columns, TOKEN_WIDTH)."""
    embedding: np.ndarray
    """What the window shows as a whole."""


class PatchBackbone:
    name, licence = dinov2.SMALL.name, dinov2.SMALL.weights.licence

    def __init__(self, weights: Path | None = None) -> None:
        quantised = not has_gpu()
        code = Path(__file__).read_bytes() + Path(dinov2.__file__).read_bytes()
        self._key = hashlib.sha256(code + repr((quantised, onnxruntime.__version__)).encode())
        with Cache("graphs") as cache:
            if (graph := cache.get(self._key.digest())) is None:
                graph = _build(dinov2.SMALL.weights.load(weights), quantised)
                cache.put(self._key.digest(), graph)
        self.graph = graph
        """From `picture` and `patch`, its pixels a patch, to the fields of `Encoded`."""
        self._session = open_session(graph)

    def encode(self, pixels: np.ndarray, patch: int, cache: Cache | None = None) -> Encoded:
        """For RGB bytes (height, width, 3), with `patch` of them along a patch's side."""
        key = self._key.copy()
        key.update(repr((pixels.shape, patch)).encode() + pixels.tobytes())
        if cache and (stored := cache.get(key.digest())):
            embedding = np.frombuffer(stored, np.float32, EMBEDDING_WIDTH)
            tokens = np.frombuffer(stored, np.int8, offset=embedding.nbytes)
            return Encoded(
                tokens.reshape(max(1, round(len(pixels) / patch)), -1, TOKEN_WIDTH), embedding
            )
        feeds = {"picture": pixels, "patch": np.array([patch], np.float32)}
        tokens, (embedding,) = self._session.run(None, feeds)
        if cache:
            cache.put(key.digest(), embedding.tobytes() + tokens.tobytes())
        return Encoded(tokens, embedding)


def _build(weights: dict[str, np.ndarray], quantised: bool) -> bytes:
    graph, width = Graph(), dinov2.SMALL.width
    picture = graph.input("picture", np.uint8, ["height", "width", 3])
    sides = graph.cast(graph("Shape", picture, end=2), np.float32)
    patches = graph("Round", graph("Div", sides, graph.input("patch", np.float32, [1])))
    grid = graph.cast(graph("Max", patches, 1.0), np.int64)
    tokens, taps = _embed(graph, weights, picture, grid), []
    for block in range(1, TAPS[-1] + 1):
        tokens = dinov2.add_block(graph, weights, tokens, block, dinov2.SMALL, quantised=quantised)
        if block in TAPS:
            taps.append(graph("LayerNormalization", tokens, np.ones(width), epsilon=1e-6))
    joined = graph("Slice", graph("Concat", *taps, axis=1), [1], [2**31], [0])
    as_bytes = graph("QuantizeLinear", joined, TOKEN_STEP, np.int8(0))
    graph("Reshape", as_bytes, graph("Concat", grid, [-1], axis=0), name="tokens")
    last = graph("Mul", taps[-1], weights["layernorm.weight"])
    whole = graph("Slice", last, [0], [1], [0]), graph("ReduceMean", last, [0])
    graph("Concat", *whole, axis=1, name="embedding")
    graph.output("tokens", np.int8, ["rows", "columns", TOKEN_WIDTH])
    return graph.finish({"embedding": [1, EMBEDDING_WIDTH]})


def _embed(graph: Graph, weights: dict[str, np.ndarray], picture: str, grid: str) -> str:
    """Tokens (1 + rows * columns, width)."""
    planes = graph("Unsqueeze", graph("Transpose", picture, perm=[2, 0, 1]), [0])
    shape = graph("Concat", [1, 3], graph("Mul", grid, dinov2.PATCH), axis=0)
    resized = graph("Resize", planes, "", "", shape, mode="linear", antialias=1)
    kernel, bias = dinov2.patch_projection(weights)
    steps = [dinov2.PATCH] * 2
    projected = graph("Conv", graph.cast(resized, np.float32), kernel / 255, bias, strides=steps)

    positions = weights["embeddings.position_embeddings"][0]
    usual = [
        Image.fromarray(plane).resize((_POSITION_SIDE,) * 2, Image.Resampling.BICUBIC)
        for plane in positions[1:].T.reshape(-1, 37, 37)
    ]
    offsets = graph(
        "Resize", np.array(usual)[None], "", "", graph("Shape", projected), mode="linear"
    )
    flat = graph("Reshape", graph("Add", projected, offsets), [len(bias), -1])
    class_token = weights["embeddings.cls_token"][0] + positions[0]
    return graph("Concat", class_token, graph("Transpose", flat), axis=0)
