"""Biometric experiments: who is enrolled, who probes, and who the metric is learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.scoring.splits import renumber
from sortal.domains.identity.strangers import learn
from sortal.domains.identity.verification import Round

PROTOCOLS = {
    "closed": "closed set: everyone is enrolled, and the enrolled pictures teach the metric",
    "open": "open set: half the people are enrolled and teach the metric; the rest are strangers",
    "disjoint": "disjoint people: half teach the metric, and the others are enrolled and probe",
}


@dataclass(frozen=True)
class Experiment:
    protocol: str = "closed"
    enrolled: int | None = None
    """Pictures of each person; by default, two thirds of them."""
    repeats: int = 5
    rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise SortalError(
                f"--protocol is {self.protocol!r}; choose from {', '.join(PROTOCOLS)}."
            )
        if min(self.repeats, 1 if self.enrolled is None else self.enrolled) < 1:
            raise SortalError("--repeats and --enrolled must be 1 or more.")

    def __str__(self) -> str:
        each = self.enrolled or "two thirds"
        return (
            f"{PROTOCOLS[self.protocol]}; {each} of each person's pictures enrolled; "
            f"{self.repeats} random draws"
        )

    def rounds(
        self, features: np.ndarray, owners: np.ndarray, groups: np.ndarray
    ) -> Iterator[Round]:
        """`owners` count from 0 without gaps. A group is enrolled whole, or probes whole."""
        random, sizes = np.random.default_rng(self.seed), np.bincount(owners)
        quota = np.maximum(1, self.enrolled or np.round(sizes * 2 / 3)) * np.ones_like(sizes)
        if len(sizes) < (2 if self.protocol == "closed" else 4):
            raise SortalError(f"There are {len(sizes)} people, too few for this experiment.")
        _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
        leaders = firsts[numbers]
        for _ in range(self.repeats):
            order = np.lexsort((random.random(len(owners))[leaders], owners))
            person = owners[order]
            # A group goes where its middle falls, so that it cannot take all of a person's probes.
            rank = np.arange(len(order)) - person.searchsorted(person)
            middles = np.bincount(leaders[order], rank) / np.bincount(leaders).clip(min=1)
            opens = np.isin(leaders[order], leaders[order][rank == 0])
            is_first = opens | (middles[leaders[order]] < quota[person] - 0.5)
            in_half = (random.permutation(len(sizes)) % 2 == 0)[person] | (
                self.protocol == "closed"
            )
            gallery = order[is_first & in_half]
            probes = order[(in_half & ~is_first) | (~in_half & (self.protocol == "open"))]
            if not (in_half & ~is_first).any():
                raise SortalError(
                    "No enrolled person has a picture left to probe with. "
                    "Lower --enrolled, or add pictures."
                )
            teachers = order[~in_half] if self.protocol == "disjoint" else gallery
            metric, strangers = learn(features[teachers], owners[teachers])
            enrolled = np.unique(owners[gallery])
            scores = (
                metric(features[probes])
                @ metric.centroids(features[gallery], renumber(owners[gallery])).T
            )
            cuts = (
                strangers.threshold(len(enrolled), self.rate, verifying=v).score
                for v in (False, True)
            )
            yield Round(scores, probes, owners[probes], enrolled, *cuts)
