"""Copies and shots of one moment: the groups that they form."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.audit.copy_findings import (
    describe_copies,
    describe_moments,
    describe_moments_across,
    describe_split_scenes,
    direct_matches,
)
from sortal.core.audit.findings import Finding
from sortal.core.audit.links import Bond
from sortal.core.audit.matching import LINK, picture_links
from sortal.core.audit.sound_copies import sound_links
from sortal.core.data.dataset import Dataset
from sortal.core.data.recordings.clips import is_sound
from sortal.core.features.feature_set import FeatureSet
from sortal.core.scoring.splits import join_groups

_EXPORT_NAME = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")
_LARGEST_SURE_GROUP = 12
_LARGEST_SCENE_SHARE = 0.2
_PIECES_PER_CLASS = 5

Pairs = list[tuple[int, int]]


@dataclass(frozen=True)
class Copies:
    groups: np.ndarray
    """What a split must keep whole."""
    certain: np.ndarray
    """Copies, and shots that add next to nothing to each other: what leaks across a given split."""
    findings: list[Finding]
    moments_across: list[Finding]
    """Those of the findings that are about a given split's shots of one moment."""


def number_keys(keys: Iterable[Hashable]) -> np.ndarray:
    """Equal keys get equal numbers; each None gets its own."""
    seen: dict[Hashable, int] = {}
    return np.array([i if k is None else seen.setdefault(k, i) for i, k in enumerate(keys)])


def members_of(groups: np.ndarray) -> list[list[int]]:
    """The rows of each group that has several."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(sizes[places] > 1)
    members = defaultdict(list)
    for row, group in zip(rows.tolist(), groups[rows].tolist(), strict=True):
        members[group].append(row)
    return list(members.values())


def find_copies(feature_set: FeatureSet) -> Copies:
    dataset = feature_set.dataset
    identical = number_keys(info.digest for info in feature_set.infos)
    # Roboflow names the augmentations of x.jpg as x_jpg.rf.<hash>.jpg.
    exported = number_keys(
        (match[1], one.labels) if (match := _EXPORT_NAME.search(one.name)) else None
        for one in dataset.examples
    )
    known = join_groups(identical, exported)
    links = np.empty(0, LINK)
    if dataset.kind == "picture":
        links = _without_rigs(dataset, known, picture_links(feature_set, np.unique(identical)))
    elif is_sound(dataset.cutting):
        links = sound_links(feature_set, np.unique(identical))
    altered, retaken, moved = (
        links[links["bond"] == bond][["first", "second"]].tolist()
        for bond in (Bond.COPY, Bond.RETAKE, Bond.MOMENT)
    )

    # Copies that chain over most of a class are frames of a pan, and no more than alike.
    limits, _ = _limits(dataset, _link(known, altered), sure_up_to=_LARGEST_SURE_GROUP)
    copies = _link(known, altered, np.where(limits < len(known), 0, limits))
    pieces = _link(known, altered, limits)
    scenes = _link(copies, altered + retaken + moved)
    limits, too_large = _limits(dataset, scenes, sure_up_to=1)
    too_large = [rows for rows in too_large if len(set(copies[rows])) > 1]
    groups = _link(pieces, retaken + moved, limits)
    certain = _link(copies, retaken, np.where(limits < len(known), 0, limits))

    exports = [
        (identical[rows[0]], identical[row]) for rows in members_of(exported) for row in rows
    ]
    matches = direct_matches((a, b) for a, b in altered + exports if copies[a] == copies[b])
    findings = list(describe_split_scenes(dataset, too_large, groups))
    for rows in members_of(copies):
        findings += describe_copies(dataset, rows, identical, matches)
    findings += describe_moments(dataset, copies, retaken + moved)
    across: list[Finding] = []
    if dataset.scored_part:
        across += describe_moments_across(dataset, copies, certain, scenes, members_of(certain))
    return Copies(groups, certain, findings + across, across)


def _without_rigs(dataset: Dataset, known: np.ndarray, links: np.ndarray) -> np.ndarray:
    """A backdrop ties its pictures only if it is a scene: behind a few, or behind one class.

    One that stands behind many pictures of several classes gives no label away.
    """
    labels = [example.labels for example in dataset.examples]
    has_classes = len(set(labels) - {()}) > 1
    on_rig = np.zeros(len(known), dtype=bool)
    families = _link(known, links[["first", "second"]].tolist())
    # Things that share stripes or a grid are no scene, even if they are all of one class.
    patterned = np.bincount(
        families[links["first"]], np.where(links["bond"] == Bond.PATTERN, 1, -1), len(known)
    )
    for rows in members_of(families):
        held = Counter(labels[row] for row in rows if labels[row])
        is_minor = len(rows) <= _LARGEST_SCENE_SHARE * len(known)
        if patterned[families[rows[0]]] > 0:
            on_rig[rows] = True
        elif has_classes and held:
            is_of_one_class = max(held.values()) >= 0.9 * held.total()
            on_rig[rows] = not (is_of_one_class or (is_minor and len(rows) <= _LARGEST_SURE_GROUP))
        else:
            on_rig[rows] = not is_minor
    return np.asarray(links[~(links["by_backdrop"] & on_rig[links["first"]])])


def _link(groups: np.ndarray, pairs: Pairs, limits: np.ndarray | None = None) -> np.ndarray:
    """Join groups along the pairs, in order, while they stay within their rows' limits."""
    if not pairs:
        return groups
    joined = DisjointSet(groups.tolist())
    sizes = np.bincount(groups)
    for first, second in pairs:
        one, other = joined[groups[first]], joined[groups[second]]
        size = sizes[one] + sizes[other]
        if one != other and (limits is None or size <= limits[first]):
            joined.merge(one, other)
            sizes[joined[one]] = size
    return np.array([joined[group] for group in groups.tolist()])


def _limits(
    dataset: Dataset, groups: np.ndarray, sure_up_to: int
) -> tuple[np.ndarray, list[list[int]]]:
    """For each row the largest group it may join, and the groups that hold most of a class."""
    classes = number_keys(example.labels for example in dataset.examples)
    class_sizes = np.bincount(classes)
    labelled = np.array([bool(example.labels) for example in dataset.examples])
    limits = np.full(len(groups), len(groups))
    too_large = []
    for rows in members_of(groups):
        inside, held = np.unique(classes[rows], return_counts=True)
        share = held / class_sizes[inside]
        is_most = np.where(
            held > _LARGEST_SURE_GROUP, share > 0.5, labelled[inside] & (share > 0.6)
        )
        if len(swallowed := held[is_most & (held > sure_up_to)]):
            limits[rows] = swallowed.min() // _PIECES_PER_CLASS
            too_large.append(rows)
    return limits, too_large
