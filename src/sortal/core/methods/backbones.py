"""Backbones as frozen extractors. Once a timm graph is cached, using it needs no PyTorch."""

import hashlib
import json
import re

import numpy as np

from sortal.core.errors import needing_extra
from sortal.core.features.cache import Cache
from sortal.core.features.dinov2 import Precision, dinov2
from sortal.core.features.extractor import Extractor, finish_features, resize_picture
from sortal.core.methods.base import Workspace
from sortal.core.model.graph import Graph
from sortal.core.model.specs import PictureSpec
from sortal.core.workers import log
from sortal.version import __version__

ALIASES = {"mobile": "mobilenetv3_large_100.ra_in1k"}
_PERMISSIVE = re.compile(r"apache-2\.0|mit|bsd(-[23]-clause)?|isc|cc0-1\.0|cc-by-\d\.\d|unlicense")


BUILT_IN = {"dinov2": dinov2}
"""The backbones whose graphs Sortal builds itself. Any other name is timm's."""


def frozen_extractor(
    name: str, size: int | None, usual_size: int, workspace: Workspace, precision: Precision | None
) -> Extractor:
    """Without `size`, a built-in backbone takes `usual_size`, and timm's takes its own."""
    if name in BUILT_IN:
        return BUILT_IN[name](size or usual_size, workspace.weights, precision=precision)
    return timm_extractor(name, size, workspace)


def timm_extractor(name: str, size: int | None, workspace: Workspace) -> Extractor:
    name = ALIASES.get(name, name)
    key = hashlib.sha256(repr((name, size, workspace.weights, __version__)).encode()).digest()
    with Cache("graphs") as cache:
        # A user's weights may change under the same name, so only the hub's are kept.
        if workspace.weights or (stored := cache.get(key)) is None:
            stored = _build(name, size, workspace)
            cache.put(key, stored)
    text, _, graph = stored.partition(b"\n")
    facts = json.loads(text)
    warn_of_licence(facts["name"], facts["licence"])
    return Extractor(
        name=f"{facts['name']} at {facts['size']} px",
        licence=facts["licence"],
        spec=PictureSpec(facts["size"]),
        graph=graph,
        blocks=(facts["width"],),
        embedding=slice(0, facts["width"]),
    )


def _build(name: str, size: int | None, workspace: Workspace) -> bytes:
    with needing_extra("torch", f"The backbone {name}"):
        from sortal.networks.pretrained import describe_backbone
        from sortal.networks.training.timm_export import frozen_backbone

    facts = describe_backbone(name)
    facts["size"] = side = size or facts["size"]
    log.info("Turning %s into a graph, once.", facts["name"])
    network, facts["width"] = frozen_backbone(facts["name"], side, workspace.weights)
    graph = Graph()
    pixels = graph.cast(resize_picture(graph, side, side), np.float32)
    (vector,) = graph.include(network, {"pixels": pixels})
    # Beyond this, float16 would give infinity.
    bounded = graph("Clip", vector, -6e4, 6e4)
    return json.dumps(facts).encode() + b"\n" + finish_features(graph, bounded, facts["width"])


def warn_of_licence(name: str, licence: str) -> None:
    words = licence.lower().replace("_", "-").split("-")
    if {"nc", "noncommercial", "research"} & set(words):
        log.warning("The weights of %s are for non-commercial use only (%s).", name, licence)
    elif not _PERMISSIVE.fullmatch("-".join(words)):
        log.warning(
            "The licence of the weights of %s (%s) is not known to allow every use. "
            "Read it before you share or sell the model.",
            name,
            licence,
        )
