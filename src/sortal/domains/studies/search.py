"""Searching a method's settings by cross-validation inside the training rows."""

import math
import random
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from sortal.core.cluster import capacity
from sortal.core.errors import SortalError
from sortal.core.methods.spaces import Range, Space
from sortal.core.runs.plan import Plan, inner_plan
from sortal.core.settings import as_typed, with_settings
from sortal.core.workers import progress, quietly
from sortal.domains.studies.study import Candidate, MethodResult, Study

STRATEGIES = ("optuna", "grid", "one-at-a-time")
METRICS = ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc")


@dataclass(frozen=True)
class Attempt:
    settings: dict[str, Any]
    candidate: Candidate
    state: str
    """'finished', 'pruned', or why it failed."""
    score: float = math.nan
    loss: float = math.nan
    seconds: float = 0


@dataclass(frozen=True)
class Search:
    space: Space
    strategy: str = "optuna"
    trials: int = 20
    seconds: float | None = None
    metric: str = "accuracy"
    folds: int = 5

    def __post_init__(self) -> None:
        for flag, value, choices in (
            ("search", self.strategy, STRATEGIES),
            ("metric", self.metric, METRICS),
        ):
            if value not in choices:
                raise SortalError(f"--{flag} is {value!r}; choose from {', '.join(choices)}.")
        if not self.space or self.trials < 1:
            raise SortalError("There is nothing to search. Give --space, and one trial or more.")

    def check(self, base: Candidate) -> None:
        """Refuse a name or value that the method does not take, before any trial."""
        for name, values in self._lists().items():
            for value in values:
                with_settings(base.method, {name: value})

    def run(self, study: Study, base: Candidate, plan: Plan) -> list[Attempt]:
        """Every attempt, in order. `plan` has one fold, whose scored rows take no part."""
        self.check(base)
        inner, started = inner_plan(plan, self.folds), time.monotonic()
        trying = self._optuna if self.strategy == "optuna" else self._listed
        attempts = []
        for attempt in progress(quietly(trying(study, base, inner)), "Tuning", self.trials):
            attempts.append(attempt)
            if self.seconds is not None and time.monotonic() - started > self.seconds:
                break
        return attempts

    def _lists(self) -> dict[str, list[Any]]:
        return {
            name: one.steps() if isinstance(one, Range) else list(one)
            for name, one in self.space.items()
        }

    def _listed(self, study: Study, base: Candidate, inner: Plan) -> Iterator[Attempt]:
        from sklearn.model_selection import ParameterGrid

        lists = self._lists()
        if self.strategy == "grid":  # A grid beyond the budget is sampled, without listing it all.
            grid = ParameterGrid(dict(enumerate(lists.values())))  # By place, to keep the order.
            total = min(math.prod(map(len, lists.values())), 2**62)
            picks = random.Random(inner.subset.seed).sample(range(total), min(total, self.trials))
            chosen = [
                {name: grid[pick][i] for i, name in enumerate(lists)} for pick in sorted(picks)
            ]
        else:
            changes = ({name: value} for name, values in lists.items() for value in values)
            chosen = [
                {},
                *(one for one in changes if with_settings(base.method, one) != base.method),
            ]
        waiting = iter(chosen[: self.trials])
        while together := list(islice(waiting, capacity())):  # Workers may join late.
            results = study.run([_varied(base, settings) for settings in together], inner)
            yield from map(self._attempt, together, results)

    def _optuna(self, study: Study, base: Candidate, inner: Plan) -> Iterator[Attempt]:
        """Seeded, so that a resumed search asks for the trials that are already on disk."""
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=inner.subset.seed, n_startup_trials=6),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=4),
        )
        opening = replace(inner, folds=inner.folds[: math.ceil(len(inner.folds) / 3)])
        yield self._attempt({}, study.run([base], inner)[0])  # The defaults get their chance.
        for _ in range(self.trials - 1):
            trial = sampler.ask()
            settings = {name: _suggest(trial, name, values) for name, values in self.space.items()}
            candidate = _varied(base, settings)
            attempt = self._attempt(settings, study.run([candidate], opening)[0])
            if attempt.state == "finished":
                trial.report(attempt.score, 0)
                if trial.should_prune():
                    attempt = replace(attempt, state="pruned")
                else:
                    attempt = self._attempt(settings, study.run([candidate], inner)[0])
            states = optuna.trial.TrialState
            state = {"finished": states.COMPLETE, "pruned": states.PRUNED}.get(
                attempt.state, states.FAIL
            )
            sampler.tell(trial, attempt.score if state == states.COMPLETE else None, state)
            yield attempt

    def _attempt(self, settings: dict[str, Any], result: MethodResult) -> Attempt:
        assert result.candidate is not None
        if result.error:
            return Attempt(settings, result.candidate, result.error)
        (scored,) = result.runs
        loss = -np.log(scored.answers.probabilities[scored.truth] + 1e-9).mean()
        score = np.nan_to_num(scored.metrics.overall[self.metric].value)
        seconds = sum(one.seconds for one in result.outcomes)
        return Attempt(settings, result.candidate, "finished", float(score), float(loss), seconds)


def winner(attempts: list[Attempt]) -> Attempt:
    """A tie in score goes to the lower log loss."""
    finished = [one for one in attempts if one.state == "finished"]
    if not finished:
        raise SortalError(f"Every trial failed. The first: {attempts[0].state}")
    return max(finished, key=lambda one: (round(one.score, 9), -one.loss))


def describe(settings: Mapping[str, Any]) -> str:
    return (
        " ".join(f"{name}={as_typed(value)}" for name, value in settings.items()) or "the defaults"
    )


def _varied(base: Candidate, settings: Mapping[str, Any]) -> Candidate:
    return Candidate(describe(settings), base.name, with_settings(base.method, settings))


def _suggest(trial: Any, name: str, values: Any) -> Any:
    if not isinstance(values, Range):
        return values[trial.suggest_categorical(name, list(range(len(values))))]
    if values.whole:
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    return float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")
