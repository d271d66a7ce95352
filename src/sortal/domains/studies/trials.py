"""A trial is one method fitted on one fold with one seed. Finished trials are kept on disk."""

import hashlib
import json
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.files import Kind, replacing
from sortal.core.methods.base import Learner
from sortal.core.model.runtime import open_session, run_examples
from sortal.core.runs.classifier import Answers, fit_classifier, model_file
from sortal.core.scoring.splits import Subset, sample_rows
from sortal.core.workers import blas_threads, usable_cores

FORMAT_VERSION = 2
_TRIAL = Kind("a trial", lambda _: True)
"""Its name is a digest, so even a damaged one is Sortal's."""
_TIMED_EXAMPLES = 8
_ONE_AT_A_TIME = threading.Lock()
"""PyTorch's random numbers belong to the process, and a cluster's worker may have threads."""


@dataclass(frozen=True)
class Trial:
    subset: Subset
    scored: np.ndarray
    classes: list[str]
    weighs_model: bool
    ships: bool

    def key(self, method: str, fingerprint: str) -> str:
        arrays = (self.subset.rows, self.subset.groups, self.scored)
        facts = repr(
            (method, fingerprint, self.subset.seed, self.weighs_model, self.classes)
        ).encode()
        return hashlib.sha256(
            b"|".join([facts, *(a.astype("<i8").tobytes() for a in arrays)])
        ).hexdigest()[:24]


@dataclass(frozen=True)
class TrialResult:
    answers: Answers | None = None
    error: str | None = None
    seconds: float = 0
    model_bytes: int = 0
    reading_seconds: float = 0
    """What one pass over all the data takes with no cache, from a few examples' time."""
    history: list[dict[str, float]] = field(default_factory=list)


def run_trial(learner: Learner, trial: Trial) -> TrialResult:
    """A failure is an outcome too, so that it ends no other trial."""
    try:
        with _ONE_AT_A_TIME, blas_threads():
            started = time.perf_counter()
            classifier = fit_classifier(
                learner, trial.subset, trial.classes, None, ships=trial.ships
            )
            answers, seconds = classifier.answers(trial.scored), time.perf_counter() - started
            model = (
                model_file(classifier, learner, "", trial.classes)[0] if trial.weighs_model else b""
            )
            reading = _reading_seconds(model, learner) if model else 0
    except Exception as error:
        return failure(error)
    return TrialResult(answers, None, seconds, len(model), reading, list(classifier.fit.history))


def _reading_seconds(model: bytes, learner: Learner) -> float:
    session, examples, seconds = open_session(model), learner.feature_set.dataset.examples, []
    for row in sample_rows(len(examples), _TIMED_EXAMPLES):
        started = time.perf_counter()
        run_examples(session, learner.spec.read, [examples[row]], ["probabilities"])
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)) * len(examples) / usable_cores()


def failure(error: Exception) -> TrialResult:
    return TrialResult(error=str(error) if isinstance(error, SortalError) else repr(error)[:300])


@dataclass(frozen=True)
class TrialStore:
    """A file for each trial that succeeded. One that failed is tried again by the next run."""

    folder: Path

    def load(self, key: str) -> TrialResult | None:
        try:
            with np.load(self.folder / f"{key}.npz") as stored:
                facts = json.loads(str(stored["facts"]))
                if facts.pop("format_version") > FORMAT_VERSION:
                    raise SortalError(
                        f"{self.folder} is of a newer Sortal. Upgrade, or choose another --out."
                    )
                return TrialResult(Answers(*(stored[name] for name in Answers._fields)), **facts)
        except (OSError, BadZipFile, ValueError, KeyError, EOFError):
            return None

    def save(self, key: str, outcome: TrialResult) -> None:
        if outcome.answers is None:
            return
        facts = {
            name: getattr(outcome, name)
            for name in ("seconds", "model_bytes", "reading_seconds", "history")
        }
        arrays: dict[str, Any] = outcome.answers._asdict()
        with replacing(self.folder / f"{key}.npz", _TRIAL) as draft, draft.open("xb") as stream:
            np.savez(
                stream, facts=json.dumps({"format_version": FORMAT_VERSION, **facts}), **arrays
            )
