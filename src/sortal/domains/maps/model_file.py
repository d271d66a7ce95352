"""A pixel model's ONNX file, and the features by which the audit compares whole pictures."""

import numpy as np

from sortal.core.features.extractor import Extractor, finish_features, resize_picture
from sortal.core.features.familiarity import Familiarity
from sortal.core.model.card import METADATA_KEY, Card
from sortal.core.model.graph import Graph
from sortal.core.model.model import Model
from sortal.core.model.specs import PictureSpec
from sortal.domains.maps.answering import spec_of
from sortal.domains.maps.backbone import EMBEDDING_WIDTH, PatchBackbone
from sortal.domains.maps.head import PixelHead

_AUDIT_PATCHES, _AUDIT_SIDE = 8, 112


def model_file(
    backbone: PatchBackbone, head: PixelHead, patch: int, familiarity: Familiarity, card: Card
) -> bytes:
    graph = Graph()
    picture = graph.input("picture", np.uint8, ["height", "width", 3])
    tokens, embedding = graph.include(backbone.graph, {"patch": graph.constant([float(patch)])})
    head.add_to(graph, picture, tokens)
    unit = graph("LpNormalization", graph("Identity", embedding, name="embedding"), axis=1)
    cosines = graph("MatMul", unit, familiarity.centres.T)
    graph("ReduceMax", cosines, [1], keepdims=0, name="familiarity")
    outputs: dict[str, list[int | str]] = {
        "probabilities": [1, len(card.classes), "height", "width"],
        "embedding": [1, EMBEDDING_WIDTH],
        "familiarity": [1],
    }
    return graph.finish(outputs, {METADATA_KEY: card.to_json()})


def audit_extractor(source: PatchBackbone | Model) -> Extractor:
    """The whole picture as one small window. A model has the backbone inside it."""
    graph = Graph()
    patch = spec_of(source).patch if isinstance(source, Model) else _AUDIT_SIDE // _AUDIT_PATCHES
    planes = resize_picture(graph, _AUDIT_PATCHES * patch, _AUDIT_PATCHES * patch)
    inputs = {"picture": graph("Transpose", graph("Squeeze", planes, [0]), perm=[1, 2, 0])}
    if isinstance(source, Model):
        embedding = graph.include(source.serialized, inputs)[1]
    else:
        embedding = graph.include(source.graph, inputs | {"patch": graph.constant([float(patch)])})[
            1
        ]
    return Extractor(
        name=PatchBackbone.name,
        licence=PatchBackbone.licence,
        spec=PictureSpec(_AUDIT_SIDE),
        graph=finish_features(graph, embedding, EMBEDDING_WIDTH),
        blocks=(EMBEDDING_WIDTH,),
        embedding=slice(0, EMBEDDING_WIDTH),
    )
