"""Folds that keep groups whole and classes even."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sortal.core.data.dataset import Dataset
from sortal.core.scoring.targets import ONE_LABEL, TargetType, target_type_of

_UNEVEN_RATIO = 5


@dataclass(frozen=True)
class Subset:
    """Some rows of the data, to learn from. It holds no other row's label."""

    rows: np.ndarray
    targets: np.ndarray
    groups: np.ndarray
    target_type: TargetType = ONE_LABEL
    seed: int = 0

    @classmethod
    def of(cls, dataset: Dataset, classes: list[str], groups: np.ndarray, seed: int) -> "Subset":
        """All rows."""
        kind = target_type_of(dataset)
        return cls(np.arange(len(dataset)), kind.encode(dataset, classes), groups, kind, seed)

    def take(self, places: np.ndarray) -> "Subset":
        return replace(
            self, rows=self.rows[places], targets=self.targets[places], groups=self.groups[places]
        )

    def learnable(self) -> np.ndarray:
        """Marks the rows whose class would still be there to learn if their group were held out."""
        return np.asarray(
            self.targets[:, groups_per_class(self.targets, self.groups) > 1].any(axis=1)
        )

    def folds(self, count: int) -> np.ndarray:
        return grouped_folds(self.targets, self.groups, count, self.seed)


def renumber(groups: np.ndarray) -> np.ndarray:
    """Group ids 0, 1, 2, ... with no gaps."""
    return np.unique(groups, return_inverse=True)[1]


def sum_by_group(values: np.ndarray, groups: np.ndarray) -> sparse.csr_array:
    """Sparse (groups, columns) sums of `values` (rows, columns); `groups` has no gaps."""
    rows = np.arange(len(groups))
    membership = sparse.csr_array((np.ones(len(rows)), (groups, rows)))
    return membership @ sparse.csr_array(values)


def join_groups(*groupings: np.ndarray) -> np.ndarray:
    """The finest groups in which rows stay together if any of the groupings has them together."""
    size = len(groupings[0])
    rows = np.tile(np.arange(size), len(groupings))
    firsts = []
    for grouping in groupings:
        _, first, inverse = np.unique(grouping, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    links = sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(firsts))), (size, size))
    return np.asarray(connected_components(links, directed=False)[1])


def grouped_folds(targets: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold number for each row. With fewer groups than folds, each group is a fold.

    Groups are dealt out, the weightiest first, each to the fold that has least of its classes.
    """
    groups = renumber(groups)
    counts = sum_by_group(targets, groups)
    shares = sparse.csr_array(counts / np.maximum(counts.sum(axis=0), 1))
    sizes = np.bincount(groups)
    folds = min(folds, len(sizes))
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]

    held = np.zeros((folds, targets.shape[1]))
    tie_break = np.zeros(folds)
    fold_of_group = np.empty(len(sizes), dtype=np.int64)
    for group in order:
        span = slice(shares.indptr[group], shares.indptr[group + 1])
        classes, share = shares.indices[span], shares.data[span]
        fold = (held[:, classes] @ share + tie_break).argmin()
        held[fold, classes] += share
        tie_break[fold] += 1e-15 * sizes[group]
        fold_of_group[group] = fold
    return renumber(fold_of_group)[groups]


def groups_per_class(targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.asarray((sum_by_group(targets, renumber(groups)) > 0).sum(axis=0))


def is_rare(sizes: np.ndarray) -> np.ndarray:
    """Marks the classes that are present, but far smaller than the largest."""
    return np.asarray((sizes > 0) & (_UNEVEN_RATIO * sizes <= sizes.max()))


def sample_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """At most `most` of the positions below `count`, at random, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
