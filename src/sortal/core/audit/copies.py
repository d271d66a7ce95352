"""Exact and near copies: their groups, and what they mean for the labels and the given split."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.audit.findings import Finding
from sortal.core.audit.matching import picture_links
from sortal.core.data.dataset import LABEL_SEPARATOR, Dataset
from sortal.core.errors import count
from sortal.core.features.feature_set import FeatureSet
from sortal.core.scoring.splits import join_groups

_EXPORT_NAME = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")
_LARGEST_SURE_GROUP = 12
_PIECES_PER_CLASS = 5
_MOST_RELATED = 20


@dataclass(frozen=True)
class Copies:
    groups: np.ndarray
    """What a split must keep whole."""
    certain: np.ndarray
    """The same, without the pieces of chains, which may be no more than alike."""
    findings: list[Finding]


def number_keys(keys: Iterable[Hashable]) -> np.ndarray:
    """Equal keys get equal numbers; each None gets its own."""
    seen: dict[Hashable, int] = {}
    return np.array([i if k is None else seen.setdefault(k, i) for i, k in enumerate(keys)])


def members_of(groups: np.ndarray) -> list[list[int]]:
    """The rows of each group that has several."""
    members = defaultdict(list)
    for row, group in enumerate(groups.tolist()):
        members[group].append(row)
    return [rows for rows in members.values() if len(rows) > 1]


def find_copies(feature_set: FeatureSet) -> Copies:
    dataset = feature_set.dataset
    identical = number_keys(info.digest for info in feature_set.infos)
    # Roboflow names the augmentations of x.jpg as x_jpg.rf.<hash>.jpg.
    exported = number_keys(
        (match[1], one.labels) if (match := _EXPORT_NAME.search(one.name)) else None
        for one in dataset.examples
    )
    known = join_groups(identical, exported)
    pairs: list[tuple[int, int]] = []
    if dataset.kind == "picture":
        pairs = picture_links(feature_set, np.unique(identical))[["first", "second"]].tolist()

    groups = _link(known, pairs, np.full(len(known), len(known)))
    limits, chains = _chain_limits(dataset, groups)
    certain = groups
    if chains:
        groups = _link(known, pairs, limits)
        certain = _link(known, pairs, np.where(limits < len(known), 0, limits))
    findings = [
        Finding(
            "look_alikes",
            dataset.names[rows[0]],
            tuple(dataset.names[row] for row in rows[1:_MOST_RELATED]),
            f"{len(rows):,} pictures each resemble the next. As one group they would leave no "
            f"split, so they were cut into {len(set(groups[rows]))} groups of the most alike, "
            "and the score may be too high.",
        )
        for rows in chains
    ]
    for rows in members_of(certain):
        findings += _describe(dataset, rows, identical)
    return Copies(groups, certain, findings)


def _link(groups: np.ndarray, pairs: list[tuple[int, int]], limits: np.ndarray) -> np.ndarray:
    """Join groups along the pairs, in order, while they stay within their rows' limits."""
    joined = DisjointSet(groups.tolist())
    sizes = np.bincount(groups)
    for first, second in pairs:
        one, other = joined[groups[first]], joined[groups[second]]
        if one != other and (size := sizes[one] + sizes[other]) <= limits[first]:
            joined.merge(one, other)
            sizes[joined[one]] = size
    return np.array([joined[group] for group in groups.tolist()])


def _chain_limits(dataset: Dataset, groups: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
    """The groups that hold most of a class, and for each row the largest group it may join."""
    classes = number_keys(example.labels for example in dataset.examples)
    class_sizes = np.bincount(classes)
    limits = np.full(len(groups), len(groups))
    chains = []
    for rows in members_of(groups):
        inside, held = np.unique(classes[rows], return_counts=True)
        swallowed = held[(held > class_sizes[inside] / 2) & (held > _LARGEST_SURE_GROUP)]
        if len(swallowed):
            limits[rows] = swallowed.min() // _PIECES_PER_CLASS
            chains.append(rows)
    return limits, chains


def _describe(dataset: Dataset, rows: list[int], identical: np.ndarray) -> Iterator[Finding]:
    examples, names = dataset.examples, dataset.names
    for row in rows[1:]:
        if identical[row] != row:
            yield Finding("exact_copy", names[row], (names[identical[row]],), "identical content")
        else:
            yield Finding("near_copy", names[row], (names[rows[0]],), "the same picture, altered")

    labels = dict.fromkeys(LABEL_SEPARATOR.join(examples[row].labels) for row in rows)
    labels.pop("", None)
    # A picture and its edited twin, whose mask shows the edit, rightly differ in label.
    if len(labels) > 1 and not any(examples[row].mask for row in rows):
        related = tuple(names[row] for row in rows[1:_MOST_RELATED])
        yield Finding("conflicting_labels", names[rows[0]], related, " or ".join(labels))

    scored = dataset.scored_part
    trained = [row for row in rows if examples[row].part != scored]
    for row in rows if trained and scored else ():
        if examples[row].part == scored:
            related = tuple(names[other] for other in trained[:_MOST_RELATED])
            detail = f"in {scored}, with {count(len(trained), 'copy', 'copies')} in training"
            yield Finding("copy_across_splits", names[row], related, detail)
