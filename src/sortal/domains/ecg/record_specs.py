"""Input specs for windows of WFDB records, and for their beats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sortal.core.data.dataset import Example
from sortal.core.data.inputs import as_sequence, expand_inputs
from sortal.core.data.signal_tables import SIGNAL_SUFFIXES
from sortal.core.data.sources import Recorded, Signal
from sortal.core.errors import UnreadableError
from sortal.core.model.signal_specs import SignalSpec
from sortal.domains.ecg.beats import RHYTHM_COLUMNS
from sortal.domains.ecg.cutting import RecordCutting
from sortal.domains.ecg.headers import HEADER_SUFFIX
from sortal.domains.ecg.segments import without_segments

if TYPE_CHECKING:
    from sortal.core.model.graph import Graph

CONTEXT_COLUMNS = {1: 16, 2: 95}
"""By description of a beat: 1 is that of `beats`, to which 2 adds the measures of `beat_context`.

A description only ever adds columns, so beats that are cut once serve every model.
"""
_CONTEXT_FEATURES = 1024


@dataclass(frozen=True, kw_only=True)
class RecordSpec(SignalSpec):
    suffixes: ClassVar[tuple[str, ...]] = (HEADER_SUFFIX,)
    cutting: RecordCutting

    def __post_init__(self) -> None:
        if isinstance(self.cutting, dict):  # As the model file stores it.
            object.__setattr__(self, "cutting", RecordCutting(**self.cutting))

    @property
    def details(self) -> tuple[str, ...]:
        return () if self.cutting.unit == "record" else ("time", "sample")

    def with_leads(self, leads: str | Sequence[str]) -> "RecordSpec":
        return replace(self, cutting=self.cutting.with_leads(leads))

    def examples(self, inputs: Any) -> Iterator[Example]:
        given = as_sequence(inputs, lambda _: True)
        if isinstance(given, list | tuple) and all(isinstance(one, str | Path) for one in given):
            inputs = without_segments(expand_inputs(given, lambda one: one.suffix in self.suffixes))
        return super().examples(inputs)

    def parts_of(self, example: Example) -> Iterator[Example]:
        source = example.source
        record = _header_of(source) if isinstance(source, Path) else source
        if isinstance(record, Path | Recorded):
            return self.cutting.cut(replace(example, source=record), labelled=False)
        return super().parts_of(example)

    def read_to_show(self, example: Example) -> tuple[dict[str, np.ndarray], np.ndarray]:
        feeds = self.read(example)  # A beat's further channels are derived from its leads.
        return feeds, feeds["signal"][0, : len(self.cutting.leads)]


@dataclass(frozen=True, kw_only=True)
class BeatsSpec(RecordSpec):
    """Beats cut from a record, each with its context."""

    reader: ClassVar[str] = "beats"

    description: int = 1
    """Which of `CONTEXT_COLUMNS` the graph takes."""

    def signal(self, example: Example) -> Signal:
        source = example.source
        if not isinstance(source, Signal) or source.context is None:
            cause = "this model reads WFDB records, or samples with their rate"
            raise UnreadableError(getattr(source, "cause", cause))
        columns = CONTEXT_COLUMNS[self.description]
        return replace(super().signal(example), context=source.context[:columns])

    def read(self, example: Example) -> dict[str, np.ndarray]:
        beat = self.signal(example)
        return {"signal": beat.samples[None], "context": np.asarray(beat.context)[None]}

    def add_features(
        self, graph: "Graph", signals: list[Signal], random: np.random.Generator
    ) -> list[tuple[str, int]]:
        contexts = np.array([one.context for one in signals])
        return [(_expand_context(graph, contexts, random), _CONTEXT_FEATURES)]


def _header_of(path: Path) -> Path | None:
    """A record goes by its name, or by that of any of its files."""
    if path.suffix.lower() in SIGNAL_SUFFIXES or not path.name:
        return None
    names = (path.with_name(path.name + HEADER_SUFFIX), path.with_suffix(HEADER_SUFFIX))
    return next((header for header in names if header.is_file()), None)


def _expand_context(graph: "Graph", contexts: np.ndarray, random: np.random.Generator) -> str:
    """Soft thresholds on a beat's context, so that a linear head can say 'early and wide'."""
    given = graph.input("context", np.float32, ["batch", contexts.shape[1]])
    columns = np.arange(contexts.shape[1])[:, None]

    def soft_thresholds(allowed: np.ndarray, sharpness: float) -> str:
        """Each is of a random mix of up to four of the allowed columns."""
        shape = len(columns), _CONTEXT_FEATURES // 2
        ranks = (random.random(shape) + ~allowed).argsort(axis=0).argsort(axis=0)
        mixes = random.normal(size=shape) * (ranks < random.integers(1, 5, shape[1]))
        mixes /= contexts.std(axis=0)[:, None] + 1e-6
        mixes *= sharpness / ((contexts @ mixes).std(axis=0) + 1e-6)
        cuts = random.uniform(*np.quantile(contexts @ mixes, [0.01, 0.99], axis=0))
        return graph("Sigmoid", graph("Sub", graph("MatMul", given, mixes), cuts))

    timing, shape = (
        soft_thresholds(side, 4) for side in (columns < RHYTHM_COLUMNS, columns >= RHYTHM_COLUMNS)
    )
    return graph("Concat", soft_thresholds(columns >= 0, 3), graph("Mul", timing, shape), axis=1)
