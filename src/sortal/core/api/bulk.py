"""Predicting for many inputs, with each answer written as it comes."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from sortal.core.api.journal import JOURNAL, Journal
from sortal.core.api.prediction import WRITERS, load, prediction_stream
from sortal.core.cluster import on_cluster
from sortal.core.data.dataset import BOX_COLUMNS, POSITION_COLUMNS, Place
from sortal.core.data.tiles import Tiling
from sortal.core.errors import SortalError, count
from sortal.core.files import Kind, atomic_text, locked, require_replaceable, write_csv
from sortal.core.model.drift import LEAST_ANSWERS, Drift
from sortal.core.model.model import Model
from sortal.core.model.predictions import COLUMNS, Answer, Stream
from sortal.core.model.segments import joined_segments, segment_details
from sortal.core.spray import SPRAY_KEYWORDS, spray_of
from sortal.core.workers import log, progress

_OWN_COLUMNS = {*COLUMNS, *Place().columns(), *BOX_COLUMNS, *POSITION_COLUMNS}
_CLASS_COLUMN = re.compile(r"(label|probability)_\d+|(p|cover)_.*", re.DOTALL)


def _are_answers(start: bytes) -> bool:
    """Not once the user has added a column: that is their work."""
    text = start.decode("utf-8-sig", "replace")
    try:
        if text.startswith("[\n"):
            return text == "[\n]\n" or _is_header(json.JSONDecoder().raw_decode(text, 2)[0])
        return _is_header(next(csv.reader(text.splitlines(keepends=True)), []))
    except (ValueError, TypeError, csv.Error, RecursionError):
        return False


def _is_header(names: Iterable[str]) -> bool:
    header, own = tuple(names), {*_OWN_COLUMNS, "likeliest", "probabilities"}
    return header[: len(COLUMNS)] == COLUMNS and all(
        name in own or _CLASS_COLUMN.fullmatch(name) for name in header
    )


ANSWERS = Kind("a table of answers", _are_answers)


@dataclass
class Tally:
    drift: Drift
    failed: int = 0

    def watch(self, stream: Stream) -> Stream:
        for one in stream:
            self.failed += one.prediction.error is not None
            self.drift.add(one.prediction)
            yield one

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
    segments: bool = False,
    cluster: str | None = None,
    **given: Any,
) -> Tally:
    """Write CSV or JSON to `out` or standard output. The other keywords are `predict`'s."""
    folders = {keyword: given.pop(keyword, None) for keyword in WRITERS}
    spray = spray_of(**{keyword: given.pop(keyword, None) for keyword in SPRAY_KEYWORDS})
    loaded = load(model).reading(inputs, **given)
    spec, tally = loaded.card.input, Tally(Drift(loaded.card))
    top = min(top, len(loaded.classes))

    with ExitStack() as stack:
        stack.enter_context(on_cluster(cluster))
        if out is None:
            sink: IO[str] = sys.stdout
            journal = None
        else:
            target = _checked_target(out)
            as_json = as_json or target.suffix.lower() == ".json"
            partial = target.with_name(f"{target.name}.partial")
            require_replaceable(target, ANSWERS, inputs)
            require_replaceable(partial, JOURNAL, inputs)
            stack.enter_context(locked(target))
            stack.push(lambda failure, *_: None if failure else partial.unlink())
            sink = stack.enter_context(atomic_text(target, ANSWERS))
            journal = Journal(partial, loaded, len(loaded.classes) if probabilities else top)
        stream = tally.watch(prediction_stream(loaded, inputs, folders, journal, spray))
        predictions = (one for _, one in (joined_segments(stream, spec) if segments else stream))
        answers: Iterator[Answer] = (one.to_dict(top, probabilities) for one in predictions)
        if out or not sys.stdout.isatty():
            answers = progress(answers, "Predicting", _count(loaded, inputs))
        if as_json:
            _write_json(sink, answers)
        else:
            details = segment_details(spec) if segments else loaded.card.details
            _write_table(sink, answers, details, top, loaded.classes if probabilities else [])
    tally.tell()
    if isinstance(spec.cutting, Tiling) and folders["map_into"] is None:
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
