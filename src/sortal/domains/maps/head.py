"""Fitting the learnt layers to sampled windows, and making them a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sortal.core.model.graph import Graph
from sortal.core.model.runtime import open_session
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import grouped_folds
from sortal.core.scoring.targets import ONE_LABEL
from sortal.core.workers import parallel_map
from sortal.domains.maps.backbone import TOKEN_WIDTH, Encoded
from sortal.domains.maps.descent import Network
from sortal.domains.maps.head_graph import Layer, Layers, add_head
from sortal.domains.maps.samples import Sample

STEPS = 800
_WINDOWS_A_STEP = 4
_RATE = 0.01
_RARITY = 0.5
"""In training, a class weighs by its share to the power of minus this."""
_KEPT_RARITY = 0.25
"""The part of that weight which answers keep. With none, rare classes would shrink."""
_CALIBRATION_PIXELS = 20_000


@dataclass(frozen=True)
class PixelHead:
    layers: Layers

    def add_to(self, graph: Graph, picture: str, tokens: str) -> str:
        """Adds `probabilities` (1, classes, height, width)."""
        scores = add_head(graph, self.layers, picture, tokens)
        # ONNX Runtime's Softmax is slow across a short leading axis.
        powers = graph("Exp", graph("Sub", scores, graph("ReduceMax", scores, [1])))
        return graph("Div", powers, graph("ReduceSum", powers, [1]), name="probabilities")

    def mapper(self, patch: int | None = None) -> Callable[[Encoded, np.ndarray], np.ndarray]:
        """From a window's tokens and pixels to what the model file gives: (classes, h, w)."""
        graph = Graph()
        picture = graph.input("picture", np.uint8, ["height", "width", 3])
        tokens = graph.input("tokens", np.int8, ["rows", "columns", TOKEN_WIDTH])
        session = open_session(graph.finish({self.add_to(graph, picture, tokens): None}))

        def probabilities(encoded: Encoded, pixels: np.ndarray) -> np.ndarray:
            feeds = {"picture": pixels, "tokens": encoded.tokens}
            return np.asarray(session.run(None, feeds)[0][0])

        return probabilities


def fit_head(
    samples: Sequence[Sample],
    groups: Sequence[int] | np.ndarray,
    class_count: int,
    effort: float = 1.0,
    seed: int = 0,
) -> PixelHead:
    """From an effort of one, a twin that leaves some groups out calibrates the probabilities."""
    steps = max(20, round(STEPS * effort))
    present = class_totals(samples, class_count) > 0
    is_out = grouped_folds(present, np.asarray(groups), 4, seed) == 0

    def whole() -> Layers:
        return train(samples, class_count, steps, seed).layers()

    def sharpness() -> float:
        if effort < 1 or is_out.all():
            return 1
        kept, out = (
            [samples[i] for i in np.flatnonzero(marks).tolist()] for marks in (~is_out, is_out)
        )
        return _sharpness(train(kept, class_count, steps // 2, seed), out, seed)

    layers, factor = parallel_map(_call, (whole, sharpness))
    last = Layer(layers.scores.matrix * np.float32(factor), layers.scores.bias * np.float32(factor))
    return PixelHead(layers._replace(scores=last))


def _call(work: Callable[[], Any]) -> Any:
    return work()


def class_totals(samples: Sequence[Sample], class_count: int) -> np.ndarray:
    """(samples, classes): the pixels that each stands for."""
    return np.array([np.bincount(one.labels, one.weights, class_count) for one in samples])


def train(
    samples: Sequence[Sample], class_count: int, steps: int, seed: int, start: Network | None = None
) -> Network:
    """With `start`, that network learns on."""
    random = np.random.default_rng(seed)
    samples = [one.for_learning(random) for one in samples]
    totals = class_totals(samples, class_count)
    shares = totals.sum(axis=0) / totals.sum()
    rarity = (np.maximum(shares, 1e-4) ** -_RARITY).astype(np.float32)
    # Windows are drawn by their weight, so that every step counts alike.
    worth = totals @ rarity
    weights = [
        one.weights * rarity[one.labels] / np.float32(total * _WINDOWS_A_STEP)
        for one, total in zip(samples, worth, strict=True)
    ]
    network = start or Network(samples, class_count, random)
    network.shift(np.zeros(class_count))
    draws = random.choice(len(samples), (steps, _WINDOWS_A_STEP), p=worth / worth.sum())
    for step, drawn in enumerate(draws):
        rate = _RATE * min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9)
        network.step([samples[i] for i in drawn], np.concatenate([weights[i] for i in drawn]), rate)
    network.shift(np.where(shares > 0, (_KEPT_RARITY - 1) * np.log(rarity), -30))
    return network


def _sharpness(network: Network, held_out: Sequence[Sample], seed: int) -> float:
    """The calibration's scale. Its offsets would follow the cover of a few pictures."""
    scores = network.scores(held_out)
    labels = np.concatenate([one.labels for one in held_out])
    weights = np.concatenate([one.weights for one in held_out], dtype=float)
    drawn = np.random.default_rng(seed).choice(
        len(labels), _CALIBRATION_PIXELS, p=weights / weights.sum()
    )
    truth = labels[drawn, None] == np.arange(scores.shape[1])
    return float(np.clip(calibrate(scores[drawn], truth, ONE_LABEL).scale, 0.25, 2))
