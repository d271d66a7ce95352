"""A log with a row per time step: what its columns are, and its rows as stretches."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from sortal.core.data.columns import SPLIT_NAMES
from sortal.core.data.group_columns import GROUP_NAMES
from sortal.core.data.labels import plain_word, split_labels, whole_number
from sortal.core.data.recordings import log_forms
from sortal.core.data.recordings.clocks import Clock, Timer, read_clock
from sortal.core.data.recordings.recording import Hints, Recording, Stretch, unnamed_channel
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.step_columns import StepColumns
from sortal.core.data.step_roles import LEAST_ROW_SAMPLES, column_roles, find_step_log, is_code
from sortal.core.errors import UnreadableError, some

HEAD_ROWS = 5000
USER_NAMES = ("user", "userid", "person", "personid", "volunteer", "animal", "animalid")
_NUMBERED_CHANNEL = re.compile(r"(ch|chan|channel|eeg|emg|ecg|lead|electrode)\d+")
_LEAST_ROWS = 1000
_NO_LABEL = {"nan", "na", "n/a", "#n/a", "null", "?", "-"}
_BLANK = ("", "nan")
_LASTING = "Labels are given only where they change, so each holds until the next."
_UNIT_NAMES = {1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}

Codes = dict[int, dict[str, int]]
"""By column, a number for each text met so far. Readers add to it."""


class Log(Recording):
    """A reader gives its first rows to `_understand`, and all its rows from `_blocks`."""

    label: int | None
    has_named_label: bool

    @abstractmethod
    def _blocks(self, codes: Codes) -> Iterator[np.ndarray]:
        """Floats (rows, columns), with NaN for what is unreadable, and dates as seconds."""

    def _understand(
        self, head: StepColumns, dates: Sequence[int], hints: Hints, use: TableUse
    ) -> None:
        """`dates` are the columns whose text was turned into seconds."""
        width = head.values.shape[1]
        given = head.header or [""] * width
        self._names = [name or unnamed_channel(at) for at, name in enumerate(given)]
        self._time_parts = log_forms.time_parts(head)
        head = replace(head, values=log_forms.with_one_time(head.values, self._time_parts))
        dates = [*dates, *self._time_parts]
        roles = _roles(head, dates, hints.channels)
        roles = [
            "group" if name in hints.groups else role
            for name, role in zip(self._names, roles, strict=True)
        ]
        self.label = _label_column(head, roles, hints, use.name)
        self.has_named_label = self.label is not None and (
            bool(hints.label_column) or roles[self.label] == "label"
        )
        self._labels = [] if self.label is None else [self.label]
        self._refusal = ""
        """Why its channels cannot be read. Its labels alone still show that it is a log."""
        if self.label is not None and not self.has_named_label:
            run = log_forms.yes_or_no_columns(head, self.label, roles)
            run = [at for at in run if self._names[at] not in hints.channels]
            try:
                self._labels = run if len(run) > 1 and self._are_classes(run) else self._labels
            except UnreadableError as error:  # A model can do without labels.
                self._refusal = "" if hints.channels else str(error)
        others = set(self._labels) - {self.label}
        roles = ["kept" if at in others else role for at, role in enumerate(roles)]
        self._is_sparse = self.label is not None and _is_mostly_blank(head, self.label)
        self.is_long = len(head.values) >= _LEAST_ROWS
        self.shows_steps = _shows_steps(head, self.label, roles)
        """Whether anything shows that its rows follow one another in time."""
        roles = ["kept" if role == "label" else role for role in roles]
        for at in self._labels:
            roles[at] = "label"
        if (sensor := log_forms.sensor_column(head, roles)) is not None:
            self._refusal = (
                f"mixes the rows of several sensors, which take turns in {self._names[sensor]!r}; "
                "give each sensor its own columns or its own file. "
                "If that column tells something else, remove it"
            )
        self._channels = [at for at, role in enumerate(roles) if role == "channel"]
        self._described = [at for at, role in enumerate(roles) if role in ("group", "split")]
        if not self._channels:
            raise UnreadableError("has no column of numbers besides its times and labels")
        self.channels = [self._names[at] for at in self._channels]
        self.use = replace(use, roles=dict(zip(self._names, roles, strict=True)))
        self._clock = clock = _best_clock(head, roles, dates)
        backwards = replace(head, values=head.values[::-1])
        if not clock and _best_clock(backwards, roles, dates):
            self._refusal = "runs backwards in time; sort its rows from first to last"
        self.rate = (clock and clock.rate) or hints.rate
        if clock and clock.tick:
            self.origin, self.tick = clock.first * clock.tick, clock.tick
            if clock.is_guess:
                self.notes = [
                    f"The times in {self._names[clock.column]!r} were taken as "
                    f"{_UNIT_NAMES[clock.tick]}. If they are not, put the unit in the column's "
                    "name, as in time_s."
                ]

    def stretches(self, channels: Sequence[int]) -> Iterator[Stretch]:
        if channels and self._refusal:
            raise UnreadableError(self._refusal)
        told, lasting = [*self._described, *self._labels], ""
        if labels_last := self._is_sparse and log_forms.are_changes(self._label_codes()):
            self.notes = [*self.notes, _LASTING]
        codes: Codes = {column: {} for column in told}
        picked = [self._channels[at] for at in channels]
        timer, previous = Timer(self._clock, 1 / (self.rate or 1)), np.full(len(told), np.nan)
        for block in filter(len, self._blocks(codes)):
            with np.errstate(over="ignore"):
                samples = np.ascontiguousarray(block[:, picked].T, np.float32)
            timed = log_forms.with_one_time(block, self._time_parts)
            said = _carried_on(block[:, told], previous)
            previous, texts = said[-1], [list(codes[column]) for column in told]
            changes = np.flatnonzero(np.diff(np.nan_to_num(said, nan=-1), axis=0).any(axis=1)) + 1
            for first, last, start, stop in timer.runs(timed):
                run = Stretch(samples[:, first:last], start, stop)
                inner = changes[changes.searchsorted(first, "right") : changes.searchsorted(last)]
                for a, b in pairwise([first, *inner.tolist(), last]):
                    cells = [
                        "" if np.isnan(code) else whole_number(known[int(code)])
                        for known, code in zip(texts, said[a], strict=True)
                    ]
                    names, own = [self._names[column] for column in told], len(self._described)
                    label = "".join(cells[own:])
                    if len(self._labels) > 1:
                        label = log_forms.marked_classes(names[own:], cells[own:])
                    elif labels_last:
                        label = lasting = lasting if label.casefold() in _BLANK else label
                    yield replace(
                        run.part(a - first, b - first),
                        labels=() if label.casefold() in _NO_LABEL else split_labels(label),
                        columns=dict(zip(names[:own], cells, strict=False)),
                    )

    def _are_classes(self, columns: list[int]) -> bool:
        """From the whole log, since its head may show no class at all."""
        codes: Codes = {at: {} for at in columns}
        rows = np.vstack([np.unique(one[:, columns], axis=0) for one in self._blocks(codes)])
        texts = [list(map(whole_number, codes[at])) for at in columns]
        cells = [
            [own[int(code)] for own, code in zip(texts, row, strict=True)]
            for row in rows[~np.isnan(rows).any(axis=1)]
        ]
        return log_forms.are_classes([self._names[at] for at in columns], cells)

    def _label_codes(self) -> Iterator[np.ndarray]:
        """The whole label column, since the head may end before its first label."""
        at, own = self._labels[0], dict[str, int]()
        for block in self._blocks({at: own}):
            blanks = [code for text, code in own.items() if text.casefold() in _BLANK]
            yield np.where(np.isin(block[:, at], blanks), np.nan, block[:, at])


def described_role(name: str) -> Role | None:
    """For a column that says whose steps these are, or of which part."""
    word = plain_word(name)
    if word in (*USER_NAMES, *GROUP_NAMES):
        return "group"
    return "split" if word in SPLIT_NAMES else None


def _carried_on(said: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """A bad line has the labels of the line before it."""
    said = np.vstack([previous, said])
    rows = np.where(np.isnan(said).any(axis=1), 0, np.arange(len(said)))
    return np.asarray(said[np.maximum.accumulate(rows)][1:])


def _roles(head: StepColumns, dates: Sequence[int], learnt: Sequence[str]) -> list[Role]:
    whole = head.values[np.isnan(head.values).sum(axis=1) <= _usual_blanks(head.values)]
    roles = column_roles(replace(head, values=whole), learnt)
    for at, cells in enumerate(whole.T):
        name = head.header[at] if head.header else ""
        word, steps = plain_word(name), np.diff(cells)
        if name in learnt:
            continue
        is_timely = re.search("time|count|seq|packet", word) or "channel" not in roles[:at]
        is_timely = is_timely or bool(np.count_nonzero(steps > 0) > 0.9 * len(steps))
        rises = len(steps) > 20 and (steps >= 0).mean() > 0.999 and (steps > 0).sum() > 20
        if word in USER_NAMES or word in SPLIT_NAMES:
            roles[at] = "group" if word in USER_NAMES else "split"
        elif at in dates or (roles[at] == "channel" and is_timely and rises):
            roles[at] = "time"
        elif roles[at] == "channel" and np.isnan(cells).mean() > 0.5 and "channel" in roles[:at]:
            roles[at] = "kept"
    return roles


def _shows_steps(head: StepColumns, label: int | None, roles: list[Role]) -> bool:
    """Besides the usual signs: long runs of a label, in rows that cannot be signals."""
    if label is None:
        return False
    head = replace(head, values=head.values[~np.isnan(head.values[:, label])])
    if len(head.values) < 2:
        return False
    names = [
        plain_word(head.header[at])
        for at, role in enumerate(roles)
        if role == "channel" and at != label and head.header
    ]
    are_channels = bool(names) and all(map(_NUMBERED_CHANNEL.fullmatch, names))
    is_narrow = roles.count("channel") < LEAST_ROW_SAMPLES and len(head.values) >= _LEAST_ROWS
    has_runs = is_code(head.values[:, label]) and (are_channels or is_narrow)
    return has_runs or find_step_log(head, label, roles) is not None


def _usual_blanks(values: np.ndarray) -> float:
    return float(np.median(np.isnan(values).sum(axis=1)))


def _label_column(head: StepColumns, roles: list[Role], hints: Hints, name: str) -> int | None:
    last = len(roles) - 1
    if asked := hints.label_column:
        words = [plain_word(one) for one in head.header]
        places = {"first": 0, "last": last} | {str(at + 1): at for at in range(last + 1)}
        found = words.index(plain_word(asked)) if plain_word(asked) in words else places.get(asked)
        if found is None:
            known = some(head.header, 12) if head.header else "no names: give first or last"
            raise UnreadableError(f"--label-column: {name} has no column {asked!r}. It has {known}")
        return found
    if "label" in roles:
        return roles.index("label")
    filled = [at for at in range(last + 1) if _is_filled(head, at)]
    worded = [at for at in filled[::-1] if at in head.texts and roles[at] == "kept"]
    worded.sort(key=lambda at: len(head.texts[at]) < 3)  # One word throughout may name the device.
    for at in (*worded, *filled[-1:], 0):
        cells = head.values[:, at]
        is_learnt = bool(head.header) and head.header[at] in hints.channels
        is_free = roles[at] == "channel" and roles.count("channel") > 1 and not is_learnt
        is_said = at in worded and (at == filled[-1] or len(head.texts[at]) > 2)
        if (is_free or is_said) and is_code(cells[~np.isnan(cells)]):
            return at
    return next((at for at in worded if is_code(head.values[:, at])), None)


def _is_mostly_blank(head: StepColumns, at: int) -> bool:
    cells = head.values[:, at]
    blanks = [code for code, text in enumerate(head.texts.get(at, ())) if text.casefold() in _BLANK]
    return bool((np.isnan(cells) | np.isin(cells, blanks)).mean() > 0.5)


def _is_filled(head: StepColumns, at: int) -> bool:
    return any(head.texts[at]) if at in head.texts else not np.isnan(head.values[:, at]).all()


def _best_clock(head: StepColumns, roles: list[Role], dates: Sequence[int]) -> Clock | None:
    """Of several, one whose unit is sure, and then the finest. A bare counter is none."""
    clocks = []
    for at in (at for at, role in enumerate(roles) if role == "time" and at not in head.texts):
        name = head.header[at] if head.header else ""
        clock = read_clock(at, head.values[:, at], name, is_date=at in dates)
        counts = re.search("count|seq|packet|index|sample$|frame|row|step", name.casefold())
        if clock and (clock.tick or "time" in name.casefold()) and (at in dates or not counts):
            clocks.append(clock)
    return min(
        clocks, key=lambda one: (not one.tick, one.is_guess, one.longest / one.step), default=None
    )
