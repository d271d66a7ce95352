"""A labelling session: from the labels so far to the next screen and the running score."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from sortal.core.audit.checks import Audit
from sortal.core.audit.wrong_labels import find_wrong_labels
from sortal.core.data.dataset import natural_order
from sortal.core.data.labels import split_labels
from sortal.core.methods.base import Learner
from sortal.core.model.specs import PictureSpec
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.intervals import Estimate
from sortal.core.scoring.metrics import share_of
from sortal.core.scoring.splits import Subset, sample_rows
from sortal.core.scoring.targets import LABELS, ONE_LABEL
from sortal.domains.labelling.chooser import choose, look_alikes_together

SCREEN_SIZE = 24
RANDOM_SHARE = 1 / 8
LEAST_FOR_SCORE = 10
_REVIEWED_CHECKS = ("conflicting_labels", "outlier", "blank", "dark", "blurred")
_MOST_IN_POOL, _MOST_FITTED = 8000, 3000


@dataclass(frozen=True)
class Item:
    row: int
    label: str
    """The saved one."""
    suggestion: str
    """It becomes a label only once a person confirms it."""
    note: str = ""


@dataclass(frozen=True)
class Screen:
    items: list[Item]
    classes: dict[str, int]
    score: Estimate | None
    scored: int


class Head:
    """The linear head on the labels so far."""

    def __init__(
        self, learner: Learner, labels: Mapping[int, tuple[str, ...]], groups: np.ndarray
    ) -> None:
        self.classes = natural_order({name for names in labels.values() for name in names})
        rows = np.array(sorted(labels))[sample_rows(len(labels), _MOST_FITTED)]
        targets = np.array(
            [[name in labels[row] for name in self.classes] for row in rows.tolist()]
        )
        self.target_type = LABELS if targets.sum(axis=1).max() > 1 else ONE_LABEL
        self.subset = Subset(rows, targets, groups[rows], self.target_type)
        self.fit = learner.fit(self.subset)
        held_out = self.fit.held_out_scores
        self.calibration = calibrate(held_out, targets, self.target_type)

    def chosen(self, scores: np.ndarray) -> np.ndarray:
        # With few labels the calibration's offsets are noise, and would hide the rare classes.
        ranked = scores if self.target_type.exclusive else self.calibration.probabilities(scores)
        return self.target_type.decide(ranked)[0]

    def suggestions(self, scores: np.ndarray) -> list[str]:
        return [";".join(np.array(self.classes)[marks]) for marks in self.chosen(scores)]


class Session:
    def __init__(self, learner: Learner, audit: Audit, seed: int = 0) -> None:
        self._learner, self._groups = learner, audit.groups
        self._findings = [one for one in audit.findings if one.check in _REVIEWED_CHECKS]
        self.feature_set = learner.feature_set
        self.decoding = learner.spec.decoding if isinstance(learner.spec, PictureSpec) else None
        names = self.feature_set.dataset.names
        self.rows = {name: row for row, name in enumerate(names)}
        # By a hash of the name, so that the random part is the same after a restart.
        self._drawn = sorted(
            range(len(names)),
            key=lambda row: hashlib.sha256(f"{seed}{names[row]}".encode()).digest(),
        )

    def screen(
        self, labels: Mapping[str, str], passed: Collection[str] = (), *, review: bool = False
    ) -> Screen:
        """`passed` are not offered: the person skipped them, or another tab shows them."""
        known = {
            self.rows[name]: found for name, text in labels.items() if (found := split_labels(text))
        }
        passed_rows = {self.rows[name] for name in passed if name in self.rows}
        counts = Counter(name for names in known.values() for name in names)
        head = Head(self._learner, known, self._groups) if len(counts) > 1 else None
        if review:
            items = self._suspects(head, known, passed_rows) if head else []
        else:
            items = self._questions(head, known, passed_rows)
        classes = {name: counts[name] for name in natural_order(counts)}
        return Screen(items, classes, *self._score(head, known, passed_rows))

    def _questions(self, head: Head | None, known: Collection[int], passed: set[int]) -> list[Item]:
        free = np.array(
            [row for row in self._drawn if row not in known and row not in passed], dtype=int
        )
        if not len(free):
            return []
        at_random = round(SCREEN_SIZE * RANDOM_SHARE)
        pool = free[at_random:][
            sample_rows(max(0, len(free) - at_random), _MOST_IN_POOL, len(known))
        ]
        embeddings = self.feature_set.embeddings
        scores = head.fit.scores(pool) if head and len(pool) else None
        labelled = embeddings[list(known)[-_MOST_FITTED:]]
        rows = np.r_[
            free[:at_random],
            pool[choose(embeddings[pool], labelled, scores, SCREEN_SIZE - at_random)],
        ]
        rows = rows[look_alikes_together(embeddings[rows])]
        suggestions = head.suggestions(head.fit.scores(rows)) if head else [""] * len(rows)
        items = [Item(row, "", text) for row, text in zip(rows.tolist(), suggestions, strict=True)]
        return sorted(items, key=lambda item: item.suggestion)

    def _suspects(
        self, head: Head, known: Mapping[int, tuple[str, ...]], passed: set[int]
    ) -> list[Item]:
        names = [self.feature_set.dataset.names[row] for row in head.subset.rows]
        probabilities = head.calibration.probabilities(head.fit.held_out_scores)
        found = find_wrong_labels(
            names,
            head.classes,
            head.subset.targets,
            probabilities,
            head.target_type,
        )
        notes: dict[int, str] = {}
        for finding in (*found, *self._findings):
            for name in (finding.path, *finding.related):
                notes.setdefault(self.rows[name], finding.detail)
        rows = [row for row in notes if row in known and row not in passed][:SCREEN_SIZE]
        return [Item(row, ";".join(known[row]), "", notes[row]) for row in rows]

    def _score(
        self, head: Head | None, known: Collection[int], passed: set[int]
    ) -> tuple[Estimate | None, int]:
        """Held-out answers on the start of a random order, which the choosing had no say in."""
        if head is None:
            return None, 0
        drawn = list(takewhile(lambda row: row in known or row in passed, self._drawn))
        places = np.flatnonzero(np.isin(head.subset.rows, drawn))
        if len(places) < LEAST_FOR_SCORE:
            return None, len(places)
        right = (head.chosen(head.fit.held_out_scores[places]) == head.subset.targets[places]).all(
            axis=1
        )
        return share_of(right, head.subset.groups[places]), len(places)
