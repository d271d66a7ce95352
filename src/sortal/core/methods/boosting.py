"""Gradient-boosted trees (Friedman 2001), and the same as graph nodes of plain operators.

One tree serves all classes, and its cuts are drawn at random (Geurts et al. 2006). That is quick,
and leaves less to the chance of where a few training groups happen to lie.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # Its parts load on first use.

from sortal.core.model.graph import Graph

_RATE, _LEAVES, _PENALTY, _LARGEST_STEP = 0.2, 24, 3.0, 4.0
_ROWS_PER_TREE = 4000


@dataclass(frozen=True)
class DecisionTree:
    cuts: Any
    """scikit-learn's `tree_`."""
    values: np.ndarray
    """(nodes, classes): what each leaf adds to the scores."""


def boost(
    table: np.ndarray, targets: np.ndarray, rounds: int, random: np.random.Generator
) -> list[DecisionTree]:
    """Fit float32 (rows, columns) to one class a row, by Newton steps on the log loss."""
    from sklearn.tree import ExtraTreeRegressor

    wanted = np.ascontiguousarray(targets.T, dtype=np.float32)
    scores, trees = np.zeros_like(wanted), []
    for _ in range(rounds):
        chances = scipy.special.softmax(scores, axis=0)
        errors, curvatures = wanted - chances, chances * (1 - chances)
        # Most rows are soon right, so the cuts are sought among a sample that favours the others.
        odds = abs(errors).sum(axis=0) + 0.02
        odds = (odds * _ROWS_PER_TREE / odds.sum()).clip(max=1)
        rows = np.flatnonzero(random.random(len(table)) < odds)
        grower = ExtraTreeRegressor(
            max_leaf_nodes=_LEAVES,
            max_features=0.4,
            min_samples_leaf=5,
            random_state=random.integers(2**31),
        )
        cuts = grower.fit(table[rows], errors[:, rows].T, sample_weight=1 / odds[rows]).tree_
        leaves = cuts.apply(table)
        error, curvature = (
            np.array([np.bincount(leaves, one, cuts.node_count) for one in each], np.float32)
            for each in (errors, curvatures)
        )
        steps = _RATE * (error / (curvature + _PENALTY)).clip(-_LARGEST_STEP, _LARGEST_STEP)
        steps -= steps.mean(axis=0)
        scores += steps.take(leaves, axis=1)
        trees.append(DecisionTree(cuts, steps.T.copy()))
    return trees


def mean_of(models: Sequence[Sequence[DecisionTree]]) -> list[DecisionTree]:
    return [replace(tree, values=tree.values / len(models)) for trees in models for tree in trees]


def tree_scores(trees: Sequence[DecisionTree], table: np.ndarray) -> np.ndarray:
    return np.asarray(sum(tree.values.take(tree.cuts.apply(table), axis=0) for tree in trees))


def add_trees(graph: Graph, trees: Sequence[DecisionTree], table: str, name: str) -> str:
    """`tree_scores` as matrix products (Nakandala et al. 2020), which every runtime has."""
    columns = np.zeros((len(trees), _LEAVES - 1), np.int64)
    cuts = np.zeros((*columns.shape, 1), np.float32)
    paths = np.zeros((len(trees), _LEAVES, _LEAVES - 1), np.int8)
    values = np.zeros((len(trees), _LEAVES, trees[0].values.shape[1]), np.float32)
    for index, tree in enumerate(trees):
        left, right = tree.cuts.children_left, tree.cuts.children_right
        forks, leaves = np.flatnonzero(left >= 0), np.flatnonzero(left < 0)
        turns = np.zeros((len(left), _LEAVES - 1), np.int8)
        for place, fork in enumerate(forks):  # A node comes after its parent.
            turns[[left[fork], right[fork]]] = turns[fork]
            turns[[left[fork], right[fork]], place] = -1, 1
        columns[index, : len(forks)] = tree.cuts.feature[forks]
        cuts[index, : len(forks), 0] = _rounded_down(tree.cuts.threshold[forks])
        paths[index, : len(leaves)], values[index, : len(leaves)] = (
            turns[leaves],
            tree.values[leaves],
        )
    asked = graph("Gather", graph("Transpose", table), columns)
    goes_right = graph.cast(graph("Greater", asked, cuts), np.float32)
    # A leaf is reached where all its turns to the right are taken, and none to the left is missed.
    taken = graph("MatMul", graph.cast(graph.constant(paths), np.float32), goes_right)
    reached = graph("Relu", graph("Add", taken, 1.0 - (paths > 0).sum(axis=2, keepdims=True)))
    by_class = graph("MatMul", np.concatenate(values).T, graph("Flatten", reached, axis=2))
    return graph("Transpose", by_class, name=name)


def _rounded_down(cuts: np.ndarray) -> np.ndarray:
    """As float32, with every float32 on the side where it was."""
    near = cuts.astype(np.float32)
    return np.where(near > cuts, np.nextafter(near, -np.inf), near)
