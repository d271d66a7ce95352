"""Which of a table's columns tie rows into groups that a split must keep whole."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sortal.core.data.dataset import Part
from sortal.core.data.labels import plain_word


def _forms(*words: str) -> tuple[str, ...]:
    return tuple(word + suffix for word in words for suffix in ("", "s", "id"))


SUBJECT_NAMES = _forms("group", "patient", "subject", "participant", "lesion")
ORIGIN_NAMES = _forms(
    "record", "recording", "source", "session", "video", "speaker", "srcfile", "fsid"
)
"""These words have other uses too, so such a column is a group only if its cells bear that out."""
GROUP_NAMES = (*SUBJECT_NAMES, *ORIGIN_NAMES)

_FEW_VALUES = 4


def choose_groups(
    columns: Mapping[str, Sequence[str]], labels: Sequence[tuple[str, ...]], parts: Sequence[Part]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The columns that are groups; and for each that is only named like one, a note on why not."""
    groups, set_aside = [], {}
    ties = list(range(len(labels)))
    # The finest first, so that a coarse column cannot crowd out one that leaves room to split.
    for name in sorted(columns, key=lambda name: (not _is_subject(name), -len(set(columns[name])))):
        cells = [cell.casefold() for cell in columns[name]]
        joined = _joined(ties, cells)
        if _is_subject(name) or not (reason := _why_no_group(cells, joined, labels, parts)):
            groups.append(name)
            ties = joined
        elif any(cells):
            set_aside[name] = (
                f"Column {name!r} is not used as a group: {reason}. If rows that share it are "
                "alike, the score will be too high."
            )
    return tuple(name for name in columns if name in groups), set_aside


def _is_subject(name: str) -> bool:
    return plain_word(name) in SUBJECT_NAMES


def _joined(ties: list[int], cells: list[str]) -> list[int]:
    """Each row's group, once rows with the same cell are tied as well."""
    parent = list(ties)

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    first: dict[str, int] = {}
    for row, cell in enumerate(cells):
        if cell:
            parent[root(row)] = root(first.setdefault(cell, row))
    return [root(row) for row in range(len(cells))]


def _why_no_group(
    cells: list[str], ties: list[int], labels: Sequence[tuple[str, ...]], parts: Sequence[Part]
) -> str | None:
    values = set(cells) - {""}
    if len(values) < 2:
        return "it has a single value"
    held_out = "test" if "test" in parts else "val"
    trained = [row for row, part in enumerate(parts) if part != held_out] or range(len(parts))
    spread = defaultdict(set)
    for row in trained:
        for label in labels[row]:
            spread[label].add(ties[row])
    seen = {ties[row] for row in trained}
    if len(seen) < 2:
        return "it would tie all training rows together"
    if sum(len(own) > 1 for own in spread.values()) < max(min(2, len(spread)), len(spread) / 2):
        return "it repeats the class, so no split could keep its rows together"
    if len(values) <= _FEW_VALUES and len(trained) < len(ties) and seen == set(ties):
        return "its few values lie on both sides of the given split"
    return None
