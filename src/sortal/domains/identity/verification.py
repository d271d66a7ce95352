"""The figures of biometrics, from tables of scores. Intervals resample people."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sortal.core.scoring.intervals import Estimate, estimates, resampling_weights
from sortal.core.scoring.metrics import share_of
from sortal.core.scoring.splits import renumber

_BINS = 2000


@dataclass(frozen=True)
class Round:
    """Probes against one gallery."""

    scores: np.ndarray
    """(probes, enrolled people)."""
    probes: np.ndarray
    """Each probe's row in the data."""
    owners: np.ndarray
    enrolled: np.ndarray
    """Person numbers, of the probes and of the columns."""
    identify_from: float
    verify_from: float

    @cached_property
    def genuine(self) -> np.ndarray:
        return np.asarray(self.owners[:, None] == self.enrolled)

    @cached_property
    def ranks(self) -> np.ndarray:
        """From 1, for the probes of enrolled people. A tie counts against the right person."""
        mated = self.genuine.any(axis=1)
        return np.asarray((self.scores[mated] >= self.scores[self.genuine][:, None]).sum(axis=1))


class Verification:
    def __init__(self, rounds: Sequence[Round]) -> None:
        self.rounds = rounds
        self.edges = np.linspace(-1, 1, _BINS + 1)
        owners = renumber(np.concatenate([one.owners for one in rounds]))
        # By the probe's person, so that resampling people is a weighted sum.
        self._counts = np.zeros((2, owners.max() + 1, _BINS), dtype=np.float32)
        starts = np.cumsum([0, *(len(one.owners) for one in rounds)])
        for one, start in zip(rounds, starts, strict=False):
            bins = np.searchsorted(self.edges[1:-1], one.scores)
            people = owners[start : start + len(one.owners), None]
            np.add.at(self._counts, (one.genuine.astype(int), people, bins), 1)
        self.impostor_counts, self.genuine_counts = self._counts.sum(axis=1)

    def error_curve(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """False accepts and false rejects at each threshold in `edges[1:]`."""
        counts = self._counts.sum(axis=1) if weights is None else weights @ self._counts
        below = counts.cumsum(axis=-1) / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-9)
        return 1 - below[0], below[1]

    def cmc(self) -> np.ndarray:
        ranks = np.concatenate([one.ranks for one in self.rounds])
        return np.bincount(ranks, minlength=len(self.rounds[0].enrolled) + 1)[1:].cumsum() / max(
            len(ranks), 1
        )

    def figures(self) -> dict[str, Estimate]:
        outcomes: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for one in self.rounds:
            mated, accepted = one.genuine.any(axis=1), one.scores.max(axis=1) > one.identify_from
            passes = one.scores > one.verify_from
            each = np.broadcast_to(one.owners[:, None], passes.shape)
            for name, found in {
                **{f"rank_{k}": (one.ranks <= k, one.owners[mated]) for k in (1, 5, 10)},
                "identification_rate": ((one.ranks == 1) & accepted[mated], one.owners[mated]),
                "strangers_accepted": (accepted[~mated], one.owners[~mated]),
                "false_accept_rate": (passes[~one.genuine], each[~one.genuine]),
                "false_reject_rate": (~passes[one.genuine], each[one.genuine]),
            }.items():
                outcomes.setdefault(name, []).append(found)
        figures = {}
        for name, parts in outcomes.items():
            hits, people = map(np.concatenate, zip(*parts, strict=True))
            if len(hits):  # Repeats use the same pictures again, and add no evidence.
                figures[name] = share_of(hits, people, worth=1 / self._reuse)
        if self.genuine_counts.any() and self.impostor_counts.any():
            figures["equal_error_rate"] = self._equal_error_rate()
        return figures

    @cached_property
    def _reuse(self) -> float:
        probes = np.concatenate([one.probes for one in self.rounds])
        return len(probes) / len(np.unique(probes))

    def _equal_error_rate(self) -> Estimate:
        def crossing(weights: np.ndarray | None) -> np.ndarray:
            accepts, rejects = np.atleast_2d(*self.error_curve(weights))
            at = abs(accepts - rejects).argmin(axis=1, keepdims=True)
            return np.take_along_axis((accepts + rejects) / 2, at, 1)[:, 0]

        people = self._counts.shape[1]
        variance = np.concatenate(
            [crossing(weights) for weights in resampling_weights(people)]
        ).var()
        row = crossing(None)[0], variance, self.genuine_counts.sum() / self._reuse, people
        return estimates(*np.array(row, dtype=float)[:, None])[0]
