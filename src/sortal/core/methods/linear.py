"""What the methods with frozen features share: the linear head, fitted and as graph nodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sortal.core.features.feature_set import unit_rows
from sortal.core.methods.base import Fit
from sortal.core.methods.head import LinearHead
from sortal.core.model.graph import Graph


@dataclass
class LinearFit(Fit):
    head: LinearHead
    table: np.ndarray
    embedding: slice
    feature_graph: Callable[[], bytes]
    """Gives a graph whose output `features` is a row of `table`."""
    add_local_features: Callable[[Graph], str] | None
    """Adds a value (*places, width) whose mean over the places is the features."""

    def __post_init__(self) -> None:
        self.held_out = np.arange(len(self.head.held_out))
        self.held_out_scores = self.head.held_out
        self.choices = dict(self.head.choices)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.head.scores(self.table, rows)

    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        return unit_rows(self.table[rows, self.embedding])

    def graph(self) -> tuple[Graph, bool]:
        graph = Graph(self.feature_graph())
        mean, weights = graph.constant(self.head.mean), graph.constant(self.head.weights)
        bias = graph.constant(self.head.bias)

        def apply_head(features: str, name: str = "") -> str:
            product = graph("MatMul", graph("Sub", features, mean), weights)
            return graph("Add", product, bias, name=name)

        apply_head("features", "scores")
        span = [self.embedding.start], [self.embedding.stop]
        graph("Slice", "features", *span, [1], [self.embedding.step or 1], name="embedding")
        if self.add_local_features is not None:
            by_place = apply_head(self.add_local_features(graph))
            graph(
                "Unsqueeze", graph("Einsum", by_place, equation="...c->c..."), [0], name="evidence"
            )
        return graph, self.add_local_features is not None
