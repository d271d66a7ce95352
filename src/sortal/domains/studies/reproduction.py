"""Running a paper's declared experiment, under its protocol and under a leak-proof one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sortal.core.data.dataset import Dataset, Kind
from sortal.core.errors import SortalError
from sortal.core.methods.registry import choose_method, entry_for
from sortal.core.runs.plan import Plan, make_plan
from sortal.core.scoring.paired import LEVEL, Difference, holm_correction
from sortal.core.scoring.splits import sample_rows
from sortal.core.settings import settings_of
from sortal.core.workers import usable_cores
from sortal.domains.studies.comparison import Comparison, difference
from sortal.domains.studies.declarations import Declaration, Variant
from sortal.domains.studies.search import Search, winner
from sortal.domains.studies.study import Candidate, MethodResult, Study
from sortal.domains.studies.trials import failure

_CORE_MILLISECONDS = {
    "bayar": 9, "bayar-resnet": 9, "bayar-efficientnet": 9, "ela-efficientnet": 0.1, "hybrid": 1,
    "small-cnn": 2, "alexnet": 45, "dropout-cnn": 3, "pooling-cnn": 3.5, "del": 4,
}  # fmt: skip
"""Roughly, for one example in one epoch."""
_READING_MILLISECONDS = {"hybrid": 450, "bayar-resnet": 100}
_START_SECONDS = 10
_AS_GIVEN = "the given split, with its leaks"


@dataclass(frozen=True)
class Shortening:
    """What `--quick` cuts."""

    epoch_share: float = 0.3
    examples: int = 3000
    trials: int = 2
    folds: int = 2

    def __str__(self) -> str:
        return (
            f"A shortened run, not the paper's experiment: {self.epoch_share:.0%} of the "
            f"epochs, at most {self.examples:,} examples, and searches of {self.trials} trials on "
            f"{self.folds} folds."
        )

    def sample(self, dataset: Dataset) -> Dataset:
        return dataset.take(sample_rows(len(dataset), self.examples))


class Claim(NamedTuple):
    better: str
    worse: str
    difference: Difference

    @property
    def verdict(self) -> str:
        if self.difference.p >= LEVEL:
            return "no detectable difference"
        return "holds" if self.difference.value > 0 else "the reverse holds"


@dataclass(frozen=True)
class Reproduction:
    declaration: Declaration
    settings: Mapping[str, Any]
    """The user's changes, for each variant that has such a setting."""
    shortening: Shortening | None
    seeds: int = 1

    def candidates(self, kind: Kind) -> list[Candidate]:
        known = {
            name
            for one in self.declaration.variants
            for name in settings_of(entry_for(one.method).method)
        }
        if strange := sorted(set(self.settings) - known):
            raise SortalError(f"None of this paper's methods has a setting {strange[0]!r}.")
        return [self._candidate(variant, kind) for variant in self.declaration.variants]

    def _candidate(self, variant: Variant, kind: Kind) -> Candidate:
        own = settings_of(entry_for(variant.method).method)
        shared = {name: value for name, value in self.settings.items() if name in own}
        method: Any = choose_method(variant.method, {**shared, **variant.settings}, kind)[1]
        if self.shortening and "epochs" not in shared:
            method = replace(method, epochs=math.ceil(method.epochs * self.shortening.epoch_share))
        if variant.backbone is not None:
            method = replace(
                method, backbones=method.backbones[variant.backbone :][:1] or method.backbones
            )
        return Candidate(variant.title, variant.method, method)

    def _search(self, candidate: Candidate) -> Search:
        short = self.shortening
        trials, folds = (short.trials, short.folds) if short else (self.declaration.trials, 5)
        return Search(
            candidate.method.space(), "grid", trials, None, self.declaration.tuned_by, folds
        )

    def seconds(self, size: int, kind: Kind) -> float:
        """A rough guess for one protocol, from costs measured on a two-core x86 machine."""
        candidates = self.candidates(kind)
        milliseconds = size * (
            25 + max(_READING_MILLISECONDS.get(one.name, 0) for one in candidates)
        )
        for variant, candidate in zip(self.declaration.variants, candidates, strict=True):
            search = self._search(candidate) if variant.tuned else None
            fits = self.seeds + (search.trials * (search.folds - 1) if search else 0)
            epochs = settings_of(candidate.method)["epochs"]
            milliseconds += 0.7 * size * fits * epochs * _CORE_MILLISECONDS[candidate.name]
        return milliseconds / 1000 / usable_cores() ** 0.8 + _START_SECONDS

    def run(self, study: Study) -> tuple[Comparison, Comparison]:
        """Under the paper's protocol, and leak-proof. Where they are the same, one run serves."""
        folds, is_given = self.declaration.folds, bool(study.dataset.scored_part)
        if is_given and study.options.split == "auto":
            plan = study.plan(holdout=True, folds=folds)
            honest = self._compare(study, plan)
            if not plan.is_given:  # All of the given split leaks.
                given = make_plan(study.dataset, study.audit, study.options, costly=True)
                return self._compare(study, replace(given.with_leaks, protocol=_AS_GIVEN)), honest
            if not len(plan.folds[0].leaked):
                return honest, honest
            results = [
                replace(one, runs=[run.as_given or run for run in one.runs])
                for one in honest.results
            ]
            return Comparison(results, _AS_GIVEN), honest
        honest = self._compare(study, study.plan(holdout=True, folds=folds, split="groups"))
        if np.bincount(study.audit.groups).max() == 1:
            return honest, honest
        return self._compare(study, study.plan(holdout=True, folds=folds, split="random")), honest

    def _compare(self, study: Study, plan: Plan) -> Comparison:
        candidates, failed = [], []
        for variant, candidate in zip(
            self.declaration.variants, self.candidates(study.dataset.kind), strict=True
        ):
            try:
                if variant.tuned:
                    best = winner(self._search(candidate).run(study, candidate, plan))
                    candidate = replace(best.candidate, title=variant.title)
                candidates.append(candidate)
            except SortalError as error:
                failed.append(MethodResult(variant.title, [], [failure(error)]))
        ours = replace(study.default, title=f"{study.default.name} (Sortal's default)")
        return Comparison(
            [*study.run([*candidates, ours], plan, self.seeds), *failed], plan.protocol
        )

    def claims(self, comparison: Comparison) -> list[Claim]:
        results = {one.title: one for one in comparison.ranked}
        pairs = [pair for pair in self.declaration.claims if set(pair) <= set(results)]
        found = holm_correction(
            [difference(results[better], results[worse]) for better, worse in pairs]
        )
        return [
            Claim(better, worse, one) for (better, worse), one in zip(pairs, found, strict=True)
        ]
