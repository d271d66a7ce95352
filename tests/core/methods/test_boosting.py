import numpy as np

from sortal.core.methods.boosting import add_trees, boost, mean_of, tree_scores
from sortal.core.model.graph import Graph
from sortal.core.model.runtime import open_session


def test_trees_learn_an_interaction_and_their_graph_agrees():
    random = np.random.default_rng(0)
    table = random.normal(size=(900, 4)).astype(np.float32)
    classes = np.where(table[:, 2] > 1, 2, (table[:, 0] > 0) & (table[:, 1] < 0.5))
    targets = np.eye(3, dtype=bool)[classes]
    trees = boost(table[:600], targets[:600], 30, random)
    assert (tree_scores(trees, table).argmax(axis=1) == classes)[600:].mean() > 0.85

    trees = mean_of([trees, boost(table[:8], targets[:8], 2, random)])  # Too few rows for a cut.
    first = trees[0].cuts
    table[0, first.feature[0]] = first.threshold[0]  # On a cut, but for rounding.
    graph = Graph()
    add_trees(graph, trees, graph.input("table", np.float32, ["batch", 4]), "scores")
    session = open_session(graph.finish({"scores": ["batch", 3]}))
    found = session.run(None, {"table": table})[0]
    np.testing.assert_allclose(found, tree_scores(trees, table), atol=1e-4)
    assert {node.domain for node in graph.model.graph.node} == {""}
