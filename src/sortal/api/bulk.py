"""Predicting for many inputs, with each answer written as it comes."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from sortal.api.prediction import load, stream
from sortal.errors import SortalError, count
from sortal.files import atomic_text, write_csv
from sortal.model.predictions import COLUMNS, Prediction
from sortal.workers import log, progress


@dataclass
class Tally:
    failed: int = 0

    def watch(self, answers: Iterable[Prediction]) -> Iterator[Prediction]:
        for answer in answers:
            self.failed += answer.error is not None
            yield answer


def predict_to_table(
    model: str,
    inputs: list[str],
    *,
    out: str | None = None,
    as_json: bool = False,
    top: int = 0,
    probabilities: bool = False,
    sort_into: str | None = None,
    annotate: str | None = None,
) -> Tally:
    """Write CSV or JSON to `out`, or to standard output."""
    loaded, tally = load(model), Tally()
    target = Path(out) if out else None
    if target and (target.is_dir() or target.suffix.lower() == ".onnx"):
        raise SortalError(f"--out is {out}; it must name a file such as answers.csv.")
    answers = tally.watch(stream(loaded, inputs, sort_into, annotate))
    if target or not sys.stdout.isatty():
        answers = progress(answers, "Predicting")
    top = min(top, len(loaded.classes))
    with atomic_text(target) if target else nullcontext(sys.stdout) as sink:
        if as_json or (target and target.suffix.lower() == ".json"):
            _write_json(sink, (answer.to_dict(top, probabilities) for answer in answers))
        else:
            _write_table(
                sink,
                answers,
                loaded.card.input.details,
                top,
                loaded.classes if probabilities else [],
            )
    if tally.failed:
        log.warning("%s failed; the error column says why.", count(tally.failed, "input"))
    return tally


def _write_json(sink: IO[str], answers: Iterable[dict[str, Any]]) -> None:
    sink.write("[")
    for place, answer in enumerate(answers):
        sink.write((",\n" if place else "\n") + json.dumps(answer, ensure_ascii=False))
    sink.write("\n]\n")


def _write_table(
    sink: IO[str],
    answers: Iterable[Prediction],
    details: tuple[str, ...],
    top: int,
    classes: list[str],
) -> None:
    ranked = [f"{name}_{rank}" for rank in range(1, top + 1) for name in ("label", "probability")]
    rows = (
        [
            *(getattr(answer, name) for name in COLUMNS),
            *answer.details.values(),
            *([cell for pair in answer.top(top) for cell in pair] or [""] * len(ranked)),
            *(answer.probabilities.get(name) for name in classes),
        ]
        for answer in answers
    )
    write_csv(sink, [*COLUMNS, *details, *ranked, *(f"p_{name}" for name in classes)], rows)
