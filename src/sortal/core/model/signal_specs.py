"""The input spec for signals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sortal.core.data.dataset import Cutting, Dataset, Example, Kind
from sortal.core.data.inputs import as_sequence, expand_inputs
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.read import RECORD_READERS
from sortal.core.data.recordings.clips import is_sound
from sortal.core.data.signal_files import read_signal_file, require_step
from sortal.core.data.signal_rows import Expected
from sortal.core.data.signal_tables import PEEK_ROWS, SIGNAL_SUFFIXES, read_signal_rows
from sortal.core.data.signals import array_signal, with_channels
from sortal.core.data.sources import Recorded, Signal, Unavailable, ZipMember
from sortal.core.data.step_roles import LEAST_ROW_SAMPLES
from sortal.core.data.tables import Row
from sortal.core.data.texts import peek_rows
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.lazy import resolve
from sortal.core.model.sound_pictures import shown_sound
from sortal.core.model.specs import READERS

if TYPE_CHECKING:
    from sortal.core.model.graph import Graph


@dataclass(frozen=True, kw_only=True)
class SignalSpec:
    """Float samples (batch, channels, steps)."""

    reader: ClassVar[str] = "signal"
    kind: ClassVar[Kind] = "signal"
    suffixes: ClassVar[tuple[str, ...]] = SIGNAL_SUFFIXES

    channels: int
    steps: int | None = None
    """The length that all training signals had, if they had one."""
    names: Sequence[str] = ()
    step: float | None = None
    label_column: str | None = None
    """'first' or 'last', where training read tables without column names."""
    sample_names: Sequence[str] = ()
    """The columns of a signal's samples, where their names do not number them."""
    cutting: Cutting | None = None

    @property
    def batch(self) -> int:
        """Long signals go singly, so that a few of them still fill every core."""
        return min(32, max(1, 16_000 // (self.channels * (self.steps or 4000))))

    @property
    def details(self) -> tuple[str, ...]:
        return ()

    def examples(self, inputs: Any) -> Iterator[Example]:
        if isinstance(inputs, list) and inputs and isinstance(inputs[0], int | float):
            inputs = [inputs]
        for example in expand_inputs(as_sequence(inputs, self.is_one_array), self.takes):
            yield from self.parts_of(example)

    def is_one_array(self, array: np.ndarray) -> bool:
        """Whether it is one signal, and not a batch."""
        return array.ndim < (2 if self.channels == 1 else 3)

    def takes(self, entry: FileEntry) -> bool:
        """Whether a file in a folder is an input."""
        return entry.suffix in self.suffixes

    def parts_of(self, example: Example) -> Iterator[Example]:
        source = example.source
        if isinstance(source, Path) and source.suffix in RECORD_READERS:
            yield replace(example, source=Unavailable("the model did not learn from records"))
        elif isinstance(source, Path | ZipMember | bytes):
            yield from self._from_table(example.name, source)
        elif isinstance(source, Unavailable | Signal):
            yield example
        else:
            samples = source.samples if isinstance(source, Recorded) else source
            yield replace(example, source=array_signal(samples))

    def _from_table(self, name: str, source: Path | ZipMember | bytes) -> Iterator[Example]:
        try:
            entry = FileEntry((name,), source)
            if entry.suffix != ".ts" and self._is_one_signal(peek_rows(source, name, PEEK_ROWS)):
                yield Example(name, read_signal_file(source, name, self.names).signal)
                return
            expected = Expected(self.steps, self.label_column)
            found = read_signal_rows(entry, DataOptions(), expected, self.sample_names)
        except SortalError as error:
            yield Example(name, Unavailable(str(error).rstrip(".")))
            return
        for (number, _), signal in zip(found.table.rows, found.signals, strict=True):
            yield Example(f"{name}:{number}", signal)

    def _is_one_signal(self, peeked: list[Row]) -> bool:
        """Whether a file has a column per channel, and not a signal per row."""
        width = max(len(cells) for _, cells in peeked[len(peeked) // 2 :])
        is_named = any(name in cells for name in self.names for _, cells in peeked)
        is_narrow = width <= 3 or width < min(LEAST_ROW_SAMPLES, self.steps or LEAST_ROW_SAMPLES)
        return self.channels > 1 or is_named or is_narrow

    def signal(self, example: Example) -> Signal:
        """The example's signal, if it is one that the model can take."""
        source = example.source
        if not isinstance(source, Signal):
            raise UnreadableError(getattr(source, "cause", "not a signal"))
        signal = require_step(with_channels(source, self.channels, self.names), self.step)
        if self.steps not in (None, steps := signal.samples.shape[1]):
            raise UnreadableError(
                f"has {steps:,} samples where the model learnt from {self.steps:,}; "
                "check its length and sampling rate"
            )
        return signal

    def read(self, example: Example) -> dict[str, np.ndarray]:
        return {"signal": self.signal(example).samples[None]}

    def read_to_show(self, example: Example) -> tuple[dict[str, np.ndarray], np.ndarray]:
        feeds = self.read(example)
        if is_sound(self.cutting) and self.cutting.rate:
            return feeds, shown_sound(feeds["signal"][0, 0], self.cutting.rate)
        return feeds, feeds["signal"][0]

    def add_features(
        self, graph: "Graph", signals: list[Signal], random: np.random.Generator
    ) -> list[tuple[str, int]]:
        """Features for a linear head besides the kernels', each a value with its width."""
        return []


def spec_for_signals(dataset: Dataset) -> SignalSpec:
    """The spec that takes signals like these."""
    signals = [one.source for one in dataset.examples if isinstance(one.source, Signal)]
    first = signals[0] if signals else Signal(np.zeros((1, 0)))
    lengths = {signal.samples.shape[1] for signal in signals}
    spec: type[SignalSpec] = resolve(
        READERS[dataset.cutting.reader if dataset.cutting else "signal"]
    )
    samples = dataset.tables[0].columns("sample") if dataset.tables else []
    return spec(
        channels=len(first.samples),
        steps=lengths.pop() if len(lengths) == 1 else None,
        names=first.channels,
        step=first.step,
        label_column=dataset.label_end,
        sample_names=samples if len(samples) > 1 else (),
        cutting=dataset.cutting,
    )
