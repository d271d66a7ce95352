"""A frozen ONNX graph that turns one input into a row of features."""

import hashlib
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime

from sortal.core.model.graph import Graph
from sortal.core.model.runtime import Feeds, open_session
from sortal.core.model.specs import PictureSpec


@dataclass(frozen=True, kw_only=True)
class Extractor:
    name: str
    licence: str
    spec: PictureSpec
    graph: bytes
    """Its output is `features` (1, width), in values that float16 holds exactly."""
    blocks: tuple[int, ...]
    """How many of the features come from each depth of the network, shallowest first."""
    embedding: slice
    """The features that say best what a picture shows."""
    add_patch_features: Callable[[Graph], str] | None = None
    """Adds to the graph a value (rows, columns, width) whose mean over places is the features."""

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal only where the features would be."""
        runtime = (onnxruntime.__version__, platform.machine(), self.spec.size)
        return hashlib.sha256(self.graph).digest() + repr(runtime).encode()

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return open_session(self.graph)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_session"}

    def __call__(self, feeds: Feeds) -> np.ndarray:
        return np.asarray(self._session.run(None, feeds)[0][0], dtype=np.float16)


def resize_picture(graph: Graph, height: int, width: int) -> str:
    """Add the `picture` input, and squeeze its whole frame to bytes (1, 3, height, width)."""
    picture = graph.input("picture", np.uint8, ["height", "width", 3])
    planes = graph("Unsqueeze", graph("Transpose", picture, perm=[2, 0, 1]), [0])
    # These settings give Pillow's bicubic filter, to within one level.
    bicubic: dict[str, Any] = {
        "mode": "cubic",
        "antialias": 1,
        "cubic_coeff_a": -0.5,
        "exclude_outside": 1,
    }
    return graph("Resize", planes, "", "", [1, 3, height, width], **bicubic)


def finish_features(graph: Graph, features: str, width: int) -> bytes:
    """Round as the cache does, so that the head meets the same numbers in training and use."""
    graph("Identity", graph.cast(graph.cast(features, np.float16), np.float32), name="features")
    return graph.finish({"features": ["batch", width]})


def pixel_extractor(side: int = 12) -> Extractor:
    """The picture itself, shrunk and less its mean: enough to compare tiny pictures by."""
    graph, width = Graph(), 3 * side**2
    pixels = graph("Reshape", graph.cast(resize_picture(graph, side, side), np.float32), [1, -1])
    # The constant gives a flat picture a direction too.
    centred = graph("Sub", pixels, graph("Sub", graph("ReduceMean", pixels), 4.0))
    return Extractor(
        name="pixels",
        licence="",
        spec=PictureSpec(4 * side),
        graph=finish_features(graph, centred, width),
        blocks=(width,),
        embedding=slice(0, width),
    )
