"""Other forms of a log: a time or a label over several columns, sparse labels, mixed sensors."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, takewhile

import numpy as np

from sortal.core.data.cells import NO_LABEL
from sortal.core.data.labels import plain_word
from sortal.core.data.recordings.clocks import named_tick, read_clock
from sortal.core.data.roles import Role
from sortal.core.data.step_columns import StepColumns
from sortal.core.data.step_roles import is_code
from sortal.core.errors import UnreadableError, some

_SENSOR = re.compile(r"(sensor|device|node|imu|tag|channel|axis|subject|user)(id|name|type|no)?|id")
_MOST_SENSORS = 16
_YES, _NO = {"1", "true"}, {"0", "false"}


def time_parts(head: StepColumns) -> dict[int, float]:
    """By column, the seconds in its unit, where such as hour, minute and second make one time."""
    found = {
        tick: at
        for at, name in enumerate(head.header)
        if at not in head.texts and (tick := named_tick(name))
    }
    parts = {found[tick]: tick for tick in sorted(found)}
    are_parts = len(parts) > 1 and not any(
        (head.values[:, fine] * parts[fine] > parts[coarse]).any()
        or (head.values[:, coarse] % 1 > 0).any()
        for fine, coarse in pairwise(parts)
    )
    if not are_parts:
        return {}
    at = next(iter(parts))
    if not read_clock(at, with_one_time(head.values, parts)[:, at], "", is_date=True):
        return {}
    words = enumerate(map(plain_word, head.header))
    return parts | {at: 0 for at, word in words if word in ("year", "month", "day")}


def with_one_time(values: np.ndarray, parts: Mapping[int, float]) -> np.ndarray:
    """The first of the parts holds the whole time in seconds, and the others nothing."""
    if not parts:
        return values
    joined, columns = values.copy(), list(parts)
    joined[:, columns] = 0
    joined[:, columns[0]] = values[:, columns] @ list(parts.values())
    return joined


def sensor_column(head: StepColumns, roles: Sequence[Role]) -> int | None:
    """One whose few values take turns from row to row, and so tell whose row it is."""
    for at, role in enumerate(roles):
        if role in ("time", "label") or (role == "channel" and roles.count(role) == 1):
            continue
        cells = head.values[np.isfinite(head.values[:, at]), at]
        values, counts = np.unique(cells, return_counts=True)
        if not 1 < len(values) <= min(_MOST_SENSORS, len(cells) / 10) or is_code(cells):
            continue
        if (values % 1).any() or "" in (head.cell(at, value) for value in values):
            continue
        by_chance = 1 - ((counts / len(cells)) ** 2).sum()
        takes_turns = (np.diff(cells) != 0).mean() > 1.25 * by_chance
        name = plain_word(head.header[at]) if head.header else ""
        # A named column of numbers may as well be a packet counter or a square wave.
        if _SENSOR.fullmatch(name) or (takes_turns and (at in head.texts or not name)):
            return at
    return None


def yes_or_no_columns(head: StepColumns, label: int, roles: Sequence[Role]) -> list[int]:
    """The label with its neighbours, as far as each holds long runs of yes and no."""

    def fits(at: int) -> bool:
        cells = head.values[~np.isnan(head.values[:, at]), at]
        is_steady = roles[at] in ("channel", "kept") and len(cells) > 0 and is_code(cells)
        return is_steady and {head.cell(at, v).casefold() for v in set(cells)} <= _YES | _NO

    run = {*takewhile(fits, range(label, -1, -1)), *takewhile(fits, range(label, len(roles)))}
    return sorted(run) if "channel" in (r for at, r in enumerate(roles) if at not in run) else []


def are_classes(names: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Whether these columns are one for each class, from all the different rows that they have."""
    marks = np.array([[cell.casefold() in _YES for cell in row] for row in rows], int)
    several_vary = np.count_nonzero(np.ptp(marks, axis=0)) > 1
    if several_vary and marks.sum(axis=1).max() > 1:
        raise UnreadableError(
            f"says yes or no in {some(names)}, at times in several at once; "
            "name the one that is the label with --label-column"
        )
    return bool(several_vary or (marks.sum(axis=1) == 1).all())


def marked_classes(names: Sequence[str], cells: Sequence[str]) -> str:
    """One row of a column for each class, as a label cell."""
    marked = [name for name, cell in zip(names, cells, strict=True) if cell.casefold() in _YES]
    return ";".join(marked) or (NO_LABEL if all(cells) else "")


def are_changes(labels: Iterable[np.ndarray]) -> bool:
    """Whether labels, NaN where blank, stand in single rows and mostly differ from the one before.

    The same label again and again marks events, which do not last until the next.
    """
    marks: list[float] = []
    for block in labels:
        rows = np.flatnonzero(~np.isnan(block))
        if (np.diff(rows) == 1).sum() > len(rows) / 2:
            return False
        marks += block[rows].tolist()
    return bool(marks) and int(np.count_nonzero(np.diff(marks))) >= 2 * (len(marks) - 1) / 3
