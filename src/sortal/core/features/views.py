"""One backbone's features, averaged over several sizes and turns of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sortal.core.features.extractor import Extractor, finish_features
from sortal.core.features.output_tables import allocate
from sortal.core.model.graph import Graph


@dataclass(frozen=True)
class TurnedView:
    extractor: Extractor
    turn: str
    """In order: t transposes, r reverses the rows and c the columns."""

    def add_to(self, graph: Graph) -> str:
        picture = graph.input("picture", np.uint8, ["height", "width", 3])
        for step in self.turn:
            if step == "t":
                picture = graph("Transpose", picture, perm=[1, 0, 2])
            else:
                picture = graph("Slice", picture, [-1], [-(2**62)], ["rc".index(step)], [-1])
        return graph.include(self.extractor.graph, {"picture": picture}, share=True)[0]

    def graph(self) -> bytes:
        graph = Graph()
        return finish_features(graph, self.add_to(graph), sum(self.extractor.blocks))


def mean_graph(views: Sequence[TurnedView]) -> bytes:
    """The first view is not turned, and its inner values keep their names for the evidence."""
    first = views[0].extractor
    graph = Graph(first.graph)
    graph.model.graph.node[-1].output[0] = "first_view"
    mean = graph("Mean", "first_view", *(view.add_to(graph) for view in views[1:]))
    return finish_features(graph, mean, sum(first.blocks))


def mean_table(tables: Sequence[np.ndarray]) -> np.ndarray:
    mean = allocate(tables[0].shape, np.float16)
    for start in range(0, len(mean), 1024):
        rows = slice(start, start + 1024)
        mean[rows] = np.mean([table[rows] for table in tables], axis=0, dtype=np.float32)
    return mean
