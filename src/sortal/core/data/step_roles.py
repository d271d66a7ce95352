"""Which columns of a row per time step are channels, and whether a table is such a log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sortal.core.data.columns import LABEL_NAMES, SPLIT_NAMES
from sortal.core.data.group_columns import GROUP_NAMES
from sortal.core.data.labels import plain_word
from sortal.core.data.roles import Role
from sortal.core.data.step_columns import StepColumns
from sortal.core.errors import SortalError, count, some

LEAST_ROW_SAMPLES = 6
"""Fewer numbers in a row are not taken for a signal."""

_TIME = re.compile(
    r"(elapsed|unix|epoch|rel|relative)?(ts?|times?|timestamps?|datetime|date|sec|seconds|ms|epoch)"
    r"(in)?(s|ms|us|ns|sec|seconds|millis|elapsed|utc)?|elapsed|millis"
)
_COUNTER = re.compile(
    r"|n|idx|index|unnamed0|counter|samples?|(sample|frame|step|row|packet)(index|number|no|id)?"
)
_LABEL = re.compile(
    f"({'|'.join(n for n in LABEL_NAMES if n != 'y')}|activity|annotation|gesture)(id|code|name)?"
)
_STEP_NAME = re.compile(r"(t|time|step|sample)?\d+(m?s|nm)?")
_CHANNEL_NAME = re.compile(r"(ch|chan|channel|sensor|eeg|emg|lead|electrode)\d+|\D+")
_MOST_CHANNELS = 64
_TRIED_STEPS = 5000
_FAR_STEPS = 16


@dataclass(frozen=True)
class StepLog:
    """A table with a row per time step and a label for each step. Columns are positions."""

    channels: list[int]
    label: int
    time: int | None


def role_by_name(name: str) -> Role | None:
    word = plain_word(name)
    if _TIME.fullmatch(word) or _COUNTER.fullmatch(word):
        return "time"
    if _LABEL.fullmatch(word):
        return "label"
    if word in GROUP_NAMES:
        return "group"
    return "kept" if word in (*SPLIT_NAMES, "id", "user", "userid") else None


def describes_steps(name: str) -> bool:
    return role_by_name(name) in ("label", "group")


def column_roles(columns: StepColumns, learnt: Sequence[str] = ()) -> list[Role]:
    """Each column's role. Those that a model has `learnt` as channels stay channels."""
    roles: list[Role] = []
    numeric = [index for index in range(columns.values.shape[1]) if index not in columns.texts]
    for index, cells in enumerate(columns.values[:_TRIED_STEPS].T):
        name = columns.header[index] if columns.header else None
        named = None if name is None else role_by_name(name)
        is_leading = "channel" not in roles
        if index in columns.texts:
            roles.append(named if name and named else "kept")
        elif name in learnt or (is_leading and index == numeric[-1]):
            roles.append("channel")
        elif named and named != "time" and _are_whole(cells):
            roles.append(named)
        elif is_leading:
            roles.append("time" if named == "time" or _rises_evenly(cells) else "channel")
        else:  # Here T is more likely a temperature, and a channel may well be a ramp.
            rises = named == "time" and cells[-1] > cells[0] and (np.diff(cells) >= 0).mean() > 0.9
            roles.append("time" if rises or _counts(cells) else "channel")
    return roles


def _are_whole(cells: np.ndarray) -> bool:
    return bool(((cells == np.round(cells)) | np.isnan(cells)).all())


def _rises_evenly(cells: np.ndarray) -> bool:
    steps = np.diff(cells)
    if not len(steps) or not (steps > 0).all():
        return _counts(cells)
    return bool(np.isclose(steps, np.median(steps), rtol=0.3).mean() > 0.9)


def _counts(cells: np.ndarray) -> bool:
    """A counter may start again, as from 255 to 0."""
    return len(cells) > 10 and bool((np.diff(cells) == 1).mean() > 0.95)


def is_code(cells: np.ndarray) -> bool:
    """Whether a column holds whole numbers that stay the same for long stretches."""
    return _are_whole(cells) and int(np.count_nonzero(np.diff(cells))) <= len(cells) / 30


def find_step_log(
    columns: StepColumns, label: int | None = None, roles: Sequence[Role] = ()
) -> StepLog | None:
    """The log that these columns are; None if nothing shows that rows follow one another in time.

    The signs are a few channels beside times, or rows that are more alike down the table than
    their samples are along a row. `label` and `roles` are for a caller that knows them.
    """
    roles, values = roles or column_roles(columns), columns.values[:_TRIED_STEPS]
    channels = [index for index, role in enumerate(roles) if role == "channel"]
    ends = [i for i in (len(roles) - 1, 0) if i in channels and is_code(columns.values[:, i])]
    labels = [i for i, role in enumerate(roles) if role == "label"] or ends
    labels = labels or [i for i in columns.texts if not columns.header and i == len(roles) - 1]
    labels = labels if label is None else [label]
    channels = [index for index in channels if index not in labels]
    words = [plain_word(columns.header[index]) for index in channels if columns.header]
    if not labels or not channels or (words and all(map(_STEP_NAME.fullmatch, words))):
        return None
    times = [index for index, role in enumerate(roles) if role == "time"]
    named = bool(words) and all(map(_CHANNEL_NAME.fullmatch, words))
    has_clock = named and any(
        _TIME.fullmatch(plain_word(columns.header[index])) and _rises_evenly(values[:, index])
        for index in times
    )
    has_axes = named and {word[-1] for word in words} >= set("xyz")
    is_narrow = len(channels) < LEAST_ROW_SAMPLES and bool(times)
    # The UCR archive's tables start with the label, and their rows may be neighbouring days.
    may_drift = named or (len(channels) <= _MOST_CHANNELS and bool(words or labels[0]))
    is_steady = np.count_nonzero(np.diff(values[:, labels[0]])) <= len(values) / 5
    if is_steady and (
        has_clock or is_narrow or (has_axes and (times or len(channels) < LEAST_ROW_SAMPLES))
    ):
        return StepLog(channels, labels[0], next(iter(times), None))
    if may_drift and _drifts(values[:, channels], 0.7 if words else 0.5):
        return StepLog(channels, labels[0], next(iter(times), None))
    return None


def _drifts(values: np.ndarray, most: float) -> bool:
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < 6 * _FAR_STEPS or values.shape[1] < 2:
        return False

    def distance(array: np.ndarray, lag: int) -> float:
        return float(np.median(np.abs(array[lag:] - array[:-lag]).mean(axis=1))) + 1e-12

    # Against rows a little further on, not any rows: a table may be sorted by class.
    down = distance(values, 1) / distance(values, _FAR_STEPS)
    across = (values - np.median(values, axis=0)).T
    along = distance(across, 1) / distance(across, len(across) // 2)
    return down < min(most, along)


def refusal_of_log(name: str, columns: StepColumns, log: StepLog) -> SortalError:
    label = repr(columns.header[log.label]) if columns.header else f"column {log.label + 1}"
    named = f" ({some(columns.header[i] for i in log.channels)})" if columns.header else ""
    return SortalError(
        f"{name} is a recording with a row per time step: {count(len(log.channels), 'channel')}"
        f"{named}, and a label for each step in {label}. To cut it into windows, give "
        "--layout recordings. "
        "If each row is in fact a whole signal, name its columns t0, t1, t2 and so on."
    )
