"""Predicting for many inputs, with each answer written as it comes."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from sortal.core.api.journal import journalled
from sortal.core.api.prediction import answer_examples, load, with_side_files
from sortal.core.cluster import on_cluster
from sortal.core.data.dataset import Example
from sortal.core.errors import SortalError, count
from sortal.core.files import atomic_text, locked, write_csv
from sortal.core.model.drift import LEAST_ANSWERS, Drift
from sortal.core.model.model import Model
from sortal.core.model.predictions import COLUMNS, Answer
from sortal.core.workers import log, progress


@dataclass
class Tally:
    drift: Drift
    failed: int = 0

    def watch(self, answers: Iterable[Answer]) -> Iterator[Answer]:
        for answer in answers:
            self.failed += answer["error"] is not None
            self.drift.add(answer)
            yield answer

    def tell(self) -> None:
        if self.drift.answers >= LEAST_ANSWERS:
            log.info("%s", self.drift.summary())
        if self.failed:
            log.warning("%s failed; the error column says why.", count(self.failed, "input"))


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
    map_into: str | None = None,
    cluster: str | None = None,
    **reading: Any,
) -> Tally:
    """Write CSV or JSON to `out`, or to standard output."""
    loaded = load(model).reading(inputs, **reading)
    spec, tally = loaded.card.input, Tally(Drift(loaded.card))
    top = min(top, len(loaded.classes))

    def answer_all(examples: Iterator[Example]) -> Iterator[Answer]:
        return (
            one.to_dict(top, probabilities) for one in answer_examples(loaded, examples, sort_into)
        )

    with ExitStack() as stack:
        stack.enter_context(on_cluster(cluster))
        if out is None:
            sink: IO[str] = sys.stdout
            answering: Any = answer_all
        else:
            target = _checked_target(out)
            as_json = as_json or target.suffix.lower() == ".json"
            journal = target.with_name(f"{target.name}.partial")
            stack.enter_context(locked(target.with_name(f".{target.name}.lock"), target))
            stack.push(lambda failure, *_: None if failure else journal.unlink())
            sink = stack.enter_context(atomic_text(target))
            job = repr((loaded.card.to_json(), top, probabilities, sort_into))
            answering = partial(journalled, journal, job, answer_all=answer_all)
        answers = tally.watch(with_side_files(loaded, inputs, answering, annotate, map_into))
        if out or not sys.stdout.isatty():
            answers = progress(answers, "Predicting", _count(loaded, inputs))
        if as_json:
            _write_json(sink, answers)
        else:
            _write_table(sink, answers, spec.details, top, loaded.classes if probabilities else [])
    tally.tell()
    if "left" in spec.details and map_into is None:
        log.info("For each picture's cover, its overlay and GeoJSON, add --map DIR.")
    return tally


def _checked_target(out: str) -> Path:
    target = Path(out).expanduser()
    if target.is_dir() or target.suffix.lower() == ".onnx":
        raise SortalError(f"--out is {out}; it must name a file such as answers.csv.")
    return target


def _count(model: Model, inputs: list[str]) -> int | None:
    """The number of answers to come, where listing the files tells it."""
    spec = model.card.input
    return None if spec.kind == "signal" or spec.details else sum(1 for _ in spec.examples(inputs))


def _write_json(sink: IO[str], answers: Iterable[Answer]) -> None:
    sink.write("[")
    for place, answer in enumerate(answers):
        sink.write((",\n" if place else "\n") + json.dumps(answer, ensure_ascii=False))
    sink.write("\n]\n")


def _write_table(
    sink: IO[str], answers: Iterable[Answer], details: tuple[str, ...], top: int, classes: list[str]
) -> None:
    ranked = [f"{name}_{rank}" for rank in range(1, top + 1) for name in ("label", "probability")]
    rows = (
        [
            *(answer[name] for name in (*COLUMNS, *details)),
            *(
                [cell for one in answer.get("likeliest", ()) for cell in one.values()]
                or [""] * len(ranked)
            ),
            *(answer["probabilities"].get(name) for name in classes),
        ]
        for answer in answers
    )
    write_csv(sink, [*COLUMNS, *details, *ranked, *(f"p_{name}" for name in classes)], rows)
