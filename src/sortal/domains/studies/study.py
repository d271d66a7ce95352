"""The data, audit and folds that every method in a study shares; and running methods on them."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sortal.core.audit.checks import run_checks
from sortal.core.cluster import spread_calls
from sortal.core.data.dataset import Dataset
from sortal.core.data.labels import require_classes
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError
from sortal.core.methods.base import Method, Workspace
from sortal.core.methods.neural import NetworkMethod
from sortal.core.methods.registry import choose_method, default_method
from sortal.core.runs.jobs import labelled_only
from sortal.core.runs.plan import Plan, make_plan
from sortal.core.runs.protocol import join_answers
from sortal.core.runs.records import Scored
from sortal.core.workers import batches, blas_threads, log, progress, quietly
from sortal.domains.studies.trials import Trial, TrialResult, TrialStore, failure, run_trial


@dataclass(frozen=True)
class Candidate:
    title: str
    name: str
    """The method's, in the registry."""
    method: Method

    @property
    def stochastic(self) -> bool:
        return isinstance(self.method, NetworkMethod)


@dataclass(frozen=True)
class MethodResult:
    """A method's answers on a plan: a `Scored` for each seed, or the reason why there are none."""

    title: str
    runs: list[Scored]
    outcomes: list[TrialResult]
    candidate: Candidate | None = None

    @property
    def error(self) -> str | None:
        return next((one.error for one in self.outcomes if one.error), None)


class Study:
    def __init__(
        self, dataset: Dataset, options: DataOptions, weights: Path | None, folder: Path
    ) -> None:
        dataset = labelled_only(dataset, options)
        require_classes(dataset)
        self.options, self.workspace = options, Workspace(weights)
        self.default = self.candidate(default_method(dataset), {}, kind=dataset.kind)
        learner = self.default.method.prepare(dataset, self.workspace)
        self.feature_set, self.dataset = learner.feature_set, learner.feature_set.dataset

        require_classes(self.dataset)
        with blas_threads():
            self.audit = run_checks(self.feature_set, options.groups)
        self._store = TrialStore(folder / "trials")

    def candidate(
        self, method: Any, settings: Mapping[str, Any], title: str = "", kind: Any = None
    ) -> Candidate:
        name, chosen = choose_method(method, settings, kind or self.dataset.kind)
        return Candidate(title or name, name, chosen)

    def plan(self, *, holdout: bool = False, **changes: Any) -> Plan:
        """With `holdout`, one fold is scored rather than all."""
        options = replace(self.options, **changes)
        plan = make_plan(self.dataset, self.audit, options, costly=holdout)
        if len(plan.clean_rows):
            return plan
        plan = make_plan(self.dataset, self.audit, replace(options, split="groups"), costly=holdout)
        return replace(plan, protocol=f"{plan.protocol} (all of the given split leaks)")

    def run(
        self, candidates: Sequence[Candidate], plan: Plan, seeds: int = 1, *, weigh: bool = False
    ) -> list[MethodResult]:
        """Only a stochastic method is run for each seed. With `weigh`, models' sizes are taken."""
        trials = [list(self._trials(one, plan.with_leaks, seeds, weigh)) for one in candidates]
        outcomes = {
            key: found for own in trials for key, _ in own if (found := self._store.load(key))
        }
        pending: deque[str] = deque()

        def calls() -> Iterator[tuple[Callable[[Trial], TrialResult], Trial]]:
            asked = set(outcomes)
            for candidate, own in zip(candidates, trials, strict=True):
                missing = {key: trial for key, trial in own if key not in asked}
                asked.update(missing)
                work = self._worker(candidate) if missing else None
                for key, trial in missing.items():
                    if isinstance(work, TrialResult):
                        outcomes[key] = work
                    elif work is not None:
                        pending.append(key)
                        yield work, trial

        total = len({key for own in trials for key, _ in own} - set(outcomes))
        for outcome in progress(quietly(spread_calls(calls())), "Trials", total):
            key = pending.popleft()
            outcomes[key] = outcome
            self._store.save(key, outcome)
        return [
            self._result(one, plan, [outcomes[key] for key, _ in own])
            for one, own in zip(candidates, trials, strict=True)
        ]

    def _trials(
        self, candidate: Candidate, plan: Plan, seeds: int, weigh: bool
    ) -> Iterator[tuple[str, Trial]]:
        method = repr((candidate.method.identity(), self.workspace.weights))
        for seed in range(seeds if candidate.stochastic else 1):
            for place, fold in enumerate(plan.folds):
                subset = replace(plan.subset.take(fold.train), seed=plan.subset.seed + seed)
                weighs = weigh and seed == place == 0
                trial = Trial(subset, fold.scored, plan.classes, weighs, ships=not plan.refits)
                yield trial.key(method, self.feature_set.resume_key), trial

    def _worker(self, candidate: Candidate) -> Callable[[Trial], TrialResult] | TrialResult:
        try:
            learner = candidate.method.prepare(self.dataset, self.workspace)
            if learner.feature_set.unreadable:
                example, cause = learner.feature_set.unreadable[0]
                raise SortalError(f"It cannot read {example.name}: {cause}.")
        except Exception as error:  # One method's failure must not end the study.
            return failure(error)

        return partial(run_trial, learner)

    def _result(
        self, candidate: Candidate, plan: Plan, outcomes: list[TrialResult]
    ) -> MethodResult:
        answers = [one.answers for one in outcomes if one.answers is not None]
        runs = (
            [
                join_answers(plan.with_leaks, own).clean(plan.clean_rows)
                for own in batches(answers, len(plan.folds))
            ]
            if len(answers) == len(outcomes)
            else []
        )
        result = MethodResult(candidate.title, runs, outcomes, candidate)
        if result.error:
            log.warning("%s failed: %s", candidate.title, result.error)
        return result
