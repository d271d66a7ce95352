"""What a network learns from: small pixels or samples, and rows of frozen features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.features.dinov2 import dinov2
from sortal.core.features.extractor import Extractor, pixel_extractor, resize_picture
from sortal.core.features.feature_set import FeatureSet
from sortal.core.features.output_tables import output_table
from sortal.core.features.picture_features import extract_picture_features, typical_side
from sortal.core.features.signal_features import extract_signal_features
from sortal.core.methods.base import Workspace
from sortal.core.model.graph import Graph
from sortal.core.model.specs import InputSpec, PictureSpec

TINY_SIDE = 48
AUDIT_SIZE = 84
"""Where features serve the audit alone, a third of the default's work finds as many copies."""
_MOST_STEPS = 2048
_AUDIT_KERNEL_FEATURES = 504


@dataclass(frozen=True)
class NetworkInputs:
    feature_set: FeatureSet
    spec: InputSpec
    table: np.ndarray | None
    side: np.ndarray | None
    side_widths: tuple[int, ...]
    add_to: Callable[[Graph], dict[str, str]]
    """Adds what leads from the model's input to the network's `inputs` and `side`."""
    backbone: str = "trained from scratch"
    licence: str = "none needed (no pretrained weights)"


def picture_inputs(
    dataset: Dataset,
    workspace: Workspace,
    size: Sequence[int] | None,
    frozen: Sequence[Extractor] = (),
    reader: Callable[..., PictureSpec] = PictureSpec,
) -> NetworkInputs:
    """`size` is the height and width of the pixels, if the network takes any."""
    # In tiny pictures the pixels serve the audit well, and DINOv2 would cost more than training.
    is_tiny = typical_side(dataset) <= TINY_SIDE
    auditor = pixel_extractor() if is_tiny else dinov2(AUDIT_SIZE, workspace.weights)
    feature_set, extracted = extract_picture_features(dataset, auditor)
    largest = max([*(size or ()), *(one.spec.size for one in frozen)], default=0)
    spec = reader(size=largest).with_decoding(extracted.decoding)
    return extracted_inputs(feature_set, spec, size, frozen)


def extracted_inputs(
    feature_set: FeatureSet,
    spec: InputSpec,
    size: Sequence[int] | None,
    frozen: Sequence[Extractor] = (),
) -> NetworkInputs:
    table = side = None
    if size:
        graph = Graph()
        graph("Identity", resize_picture(graph, size[0], size[-1]), name="pixels")
        shape = 3, size[0], size[-1]
        resizing = graph.finish({"pixels": [1, *shape]}, dtype=np.uint8)
        table = output_table(feature_set, spec, resizing, shape, np.uint8, "Resizing pictures")
    if frozen:
        side = np.hstack(
            [
                output_table(feature_set, spec, one.graph, one.blocks, np.float16, one.name)
                for one in frozen
            ]
        )

    def add_to(graph: Graph) -> dict[str, str]:
        picture = graph.input("picture", np.uint8, ["height", "width", 3])
        values = {}
        if size:
            values["inputs"] = graph.cast(resize_picture(graph, size[0], size[-1]), np.float32)
        if frozen:
            vectors = [graph.include(one.graph, {"picture": picture})[0] for one in frozen]
            values["side"] = graph("Concat", *vectors, axis=1)
        return values

    inputs = NetworkInputs(
        feature_set, spec, table, side, tuple(one.blocks[0] for one in frozen), add_to
    )
    if not frozen:
        return inputs
    licences = "; ".join(dict.fromkeys(one.licence for one in frozen))
    return replace(inputs, backbone=" and ".join(one.name for one in frozen), licence=licences)


def signal_inputs(dataset: Dataset, steps: int | None) -> NetworkInputs:
    """Signals are stretched to one length. A beat's context goes in at the side."""
    extracted = extract_signal_features(dataset, _AUDIT_KERNEL_FEATURES)
    feature_set, spec = extracted.feature_set, extracted.spec
    steps = steps or min(int(np.median(feature_set.fact("length"))), _MOST_STEPS)

    def stretch(graph: Graph, name: str = "") -> str:
        given = graph.input("signal", np.float32, ["batch", spec.channels, "steps"])
        planes = graph("Unsqueeze", given, [2])  # ONNX Runtime smooths in two dimensions only.
        smooth = {"mode": "linear", "antialias": 1, "exclude_outside": 1}
        sizes = graph("Concat", graph("Shape", planes, end=3), [steps], axis=0)
        return graph(
            "Squeeze",
            graph.node("Resize", [planes, "", "", sizes], [""], **smooth)[0],
            [2],
            name=name,
        )

    graph, shape = Graph(), (spec.channels, steps)
    stretching = graph.finish({stretch(graph, "samples"): [1, *shape]})
    table = output_table(feature_set, spec, stretching, shape, np.float32, "Resampling signals")
    contexts = [spec.signal(example).context for example in feature_set.dataset.examples]
    side = None if contexts[0] is None else np.array(contexts)

    def add_to(graph: Graph) -> dict[str, str]:
        values = {"inputs": stretch(graph)}
        if side is not None:
            values["side"] = graph.input("context", np.float32, ["batch", side.shape[1]])
        return values

    return NetworkInputs(feature_set, spec, table, side, (), add_to)
