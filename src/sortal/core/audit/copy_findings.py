"""What copies and shots of one moment mean for the labels and for the split."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sortal.core.audit.findings import Finding
from sortal.core.data.dataset import LABEL_SEPARATOR, Dataset
from sortal.core.errors import count

_MOST_RELATED = 20


def direct_matches(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """For each row but the first of its group, a row that it was itself matched with."""
    partners = defaultdict(list)
    for first, second in pairs:
        partners[first].append(second)
        partners[second].append(first)
    matches: dict[int, int] = {}
    for root in sorted(partners):
        reached = [] if root in matches else [root]
        for row in reached:
            new = [
                one for one in dict.fromkeys(partners[row]) if one not in matches and one != root
            ]
            matches |= dict.fromkeys(new, row)
            reached += new
    return matches


def describe_copies(
    dataset: Dataset, rows: list[int], identical: np.ndarray, matches: dict[int, int]
) -> Iterator[Finding]:
    examples, names = dataset.examples, dataset.names
    for row in rows[1:]:
        if identical[row] != row:
            yield Finding("exact_copy", names[row], (names[identical[row]],), "identical content")
        else:
            related = (names[matches[row]],)
            yield Finding("near_copy", names[row], related, f"the same {dataset.kind}, altered")

    labels = dict.fromkeys(LABEL_SEPARATOR.join(examples[row].labels) for row in rows)
    labels.pop("", None)
    # A picture and its edited twin, whose mask shows the edit, rightly differ in label.
    if len(labels) > 1 and not any(examples[row].mask for row in rows):
        others = tuple(names[row] for row in rows[1:_MOST_RELATED])
        yield Finding("conflicting_labels", names[rows[0]], others, " or ".join(labels))

    scored = dataset.scored_part
    trained = [row for row in rows if examples[row].part != scored]
    for row in rows if trained and scored else ():
        if examples[row].part == scored:
            # Its own match comes first.
            ranked = sorted(
                trained,
                key=lambda other: (
                    identical[other] != identical[row],
                    matches.get(row) != other and matches.get(other) != row,
                ),
            )
            others = tuple(names[other] for other in ranked[:_MOST_RELATED])
            detail = f"in {scored}, with {count(len(trained), 'copy', 'copies')} in training"
            yield Finding("copy_across_splits", names[row], others, detail)


def describe_moments(
    dataset: Dataset, copies: np.ndarray, pairs: list[tuple[int, int]]
) -> Iterator[Finding]:
    """The closest pairs that tie each moment's shots together."""
    joined = DisjointSet(copies[row] for pair in pairs for row in pair)
    for first, second in map(sorted, pairs):
        if joined.merge(copies[first], copies[second]):
            related = (dataset.names[first],)
            yield Finding("same_moment", dataset.names[second], related, "nearly the same view")


def describe_split_scenes(
    dataset: Dataset, scenes: list[list[int]], groups: np.ndarray
) -> Iterator[Finding]:
    others = f", as in {count(len(scenes) - 1, 'other case')}" if len(scenes) > 1 else ""
    for rows in scenes:
        detail = (
            f"{len(rows):,} shots of one sitting or burst are most of a class{others}. Kept "
            f"together they would leave no split, so they were cut into {len(set(groups[rows]))} "
            "groups. This flatters the score: it may be too high for another occasion."
        )
        related = tuple(dataset.names[row] for row in rows[1:_MOST_RELATED])
        yield Finding("look_alikes", dataset.names[rows[0]], related, detail)


def describe_moments_across(
    dataset: Dataset,
    copies: np.ndarray,
    certain: np.ndarray,
    scenes: np.ndarray,
    members: list[list[int]],
) -> Iterator[Finding]:
    """Test rows that have no copy in training, but another shot of their moment.

    `members` are the rows of each `certain` group.
    """
    names, part = dataset.names, dataset.scored_part
    scored = dataset.parts == part
    copied, retaken, resembled = (
        scored & np.isin(groups, groups[~scored]) for groups in (copies, certain, scenes)
    )
    for rows in members:
        if leaked := [row for row in rows if retaken[row] and not copied[row]]:
            trained = tuple(names[row] for row in rows if not scored[row])
            detail = (
                f"one moment has {count(len(trained), 'shot')} in training "
                f"and {len(leaked):,} in {part}"
            )
            yield Finding("group_across_splits", names[leaked[0]], trained[:_MOST_RELATED], detail)
    if len(alike := np.flatnonzero(resembled & ~retaken)):
        detail = (
            f"Training has another shot of the same scene for {count(len(alike), 'picture')} in "
            f"{part}. Being no copies, they are scored, which flatters the score."
        )
        related = tuple(names[row] for row in alike[1:_MOST_RELATED])
        yield Finding("look_alikes", names[alike[0]], related, detail)
