"""Input specs for signals, and for the beats of an ECG."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from sortal.core.data.dataset import Dataset, Example, Kind
from sortal.core.data.inputs import as_sequence, expand_inputs
from sortal.core.data.listing import FileEntry
from sortal.core.data.options import DataOptions
from sortal.core.data.signal_files import parse_signal_file, require_step
from sortal.core.data.signal_tables import PEEK_ROWS, SIGNAL_SUFFIXES, Expected, read_signal_rows
from sortal.core.data.signals import array_signal, with_channels
from sortal.core.data.sources import Recorded, Signal, Unavailable, ZipMember, read_bytes
from sortal.core.data.tables import read_rows
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.workers import progress
from sortal.domains.ecg.cutting import RecordCutting
from sortal.domains.ecg.wfdb_records import HEADER_SUFFIX, WfdbRecord


@dataclass(frozen=True, kw_only=True)
class SignalSpec:
    """Float samples (batch, channels, steps)."""

    reader: ClassVar[str] = "signal"
    kind: ClassVar[Kind] = "signal"

    channels: int
    steps: int | None = None
    """The length that all training signals had, if they had one."""
    names: Sequence[str] = ()
    step: float | None = None
    label_column: str | None = None
    """'first' or 'last', where training read tables without column names."""
    cutting: RecordCutting | None = None

    def __post_init__(self) -> None:
        if isinstance(self.cutting, dict):  # As the model file stores it.
            object.__setattr__(self, "cutting", RecordCutting(**self.cutting))

    @property
    def batch(self) -> int:
        """Long signals go singly, so that a few of them still fill every core."""
        return min(32, max(1, 16_000 // (self.channels * (self.steps or 4000))))

    @property
    def details(self) -> tuple[str, ...]:
        return ("time", "sample") if self.cutting and self.cutting.unit != "record" else ()

    def examples(self, inputs: Any) -> Iterator[Example]:
        suffixes = (HEADER_SUFFIX,) if self.cutting else SIGNAL_SUFFIXES
        if isinstance(inputs, list) and inputs and isinstance(inputs[0], int | float):
            inputs = [inputs]
        given = as_sequence(inputs, lambda array: array.ndim < (2 if self.channels == 1 else 3))
        for example in expand_inputs(given, lambda entry: entry.suffix in suffixes):
            source = example.source
            if isinstance(source, Path) and (header := _header_of(source)):
                if self.cutting is None:
                    yield replace(
                        example, source=Unavailable("the model did not learn from records")
                    )
                else:
                    yield from self.cutting.cut(replace(example, source=header), labelled=False)
            elif isinstance(source, Recorded) and self.cutting:
                yield from self.cutting.cut(example, labelled=False)
            elif isinstance(source, Recorded):
                yield replace(example, source=array_signal(source.samples))
            elif isinstance(source, Path | ZipMember | bytes):
                yield from self._from_table(example.name, source)
            elif isinstance(source, Unavailable | Signal):
                yield example
            else:
                yield replace(example, source=array_signal(source))

    def _from_table(self, name: str, source: Path | ZipMember | bytes) -> Iterator[Example]:
        try:
            content = read_bytes(source)
            entry = FileEntry((name,), content)
            if entry.suffix != ".ts":
                width = max(len(cells) for _, cells in islice(read_rows(content, name), PEEK_ROWS))
                if width <= self.channels + 2 or (self.channels > 1 and self.names):
                    yield Example(name, parse_signal_file(list(read_rows(content, name))))
                    return
            found = read_signal_rows(entry, DataOptions(), Expected(self.steps, self.label_column))
        except SortalError as error:
            yield Example(name, Unavailable(str(error).rstrip(".")))
            return
        for (number, _), signal in zip(found.table.rows, found.signals, strict=True):
            yield Example(f"{name}:{number}", signal)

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
        feeds = self.read(example)  # A beat's further channels are derived from its leads.
        return feeds, feeds["signal"][0, : len(self.cutting.leads) if self.cutting else None]


@dataclass(frozen=True, kw_only=True)
class BeatsSpec(SignalSpec):
    """Beats cut from a record, each with the context that `cues.beats` describes."""

    reader: ClassVar[str] = "beats"

    def read(self, example: Example) -> dict[str, np.ndarray]:
        if isinstance(example.source, Signal) and example.source.context is not None:
            return super().read(example) | {"context": example.source.context[None]}
        raise UnreadableError(
            getattr(
                example.source, "cause", "this model reads WFDB records, or samples with their rate"
            )
        )


def _header_of(path: Path) -> Path | None:
    """A record goes by its name, or by that of any of its files."""
    if path.suffix.lower() in SIGNAL_SUFFIXES or not path.name:
        return None
    names = (path.with_name(path.name + HEADER_SUFFIX), path.with_suffix(HEADER_SUFFIX))
    return next((header for header in names if header.is_file()), None)


def spec_for_signals(dataset: Dataset) -> SignalSpec:
    """The spec that takes signals like these."""
    signals = [one.source for one in dataset.examples if isinstance(one.source, Signal)]
    first = signals[0] if signals else Signal(np.zeros((1, 0)))
    lengths = {signal.samples.shape[1] for signal in signals}
    is_beats = dataset.cutting is not None and dataset.cutting.unit == "beat"
    columns = dataset.examples[0].columns
    return (BeatsSpec if is_beats else SignalSpec)(
        channels=len(first.samples),
        steps=lengths.pop() if len(lengths) == 1 else None,
        names=first.channels,
        step=first.step,
        label_column=next((end for end in ("first", "last") if end in columns), None),
        cutting=dataset.cutting,
    )


def cut_records(
    dataset: Dataset, options: DataOptions, cutting: RecordCutting | None = None
) -> Dataset:
    """A Dataset of records becomes one of their beats, windows or whole signals."""
    cutting = cutting or _choose_cutting(dataset, options)
    examples = []
    for whole in progress(dataset.examples, "Reading records", len(dataset)):
        record = whole.name.removesuffix(HEADER_SUFFIX)
        subject = whole.columns.get(dataset.group_column or "") or record
        columns = {**whole.columns, "record": record, dataset.group_column or "record": subject}
        for one in cutting.cut(replace(whole, columns=columns), labelled=True):
            at = (
                f"@{one.columns['time']}s"
                if "time" in one.columns and cutting.unit != "record"
                else ""
            )
            examples.append(replace(one, name=record + at))
    layout = f"{cutting.unit}s of {len(dataset):,} WFDB records, lead {', '.join(cutting.leads)}"
    return replace(
        dataset,
        examples=examples,
        layout=layout,
        group_column=dataset.group_column or "record",
        holds_records=False,
        cutting=cutting,
    )


def _choose_cutting(dataset: Dataset, options: DataOptions) -> RecordCutting:
    unit = options.unit or ("record" if len(dataset.classes) > 1 else "beat")
    leads: Counter[str] = Counter()
    for example in dataset.examples[:: max(1, len(dataset) // 50)]:
        with suppress(UnreadableError):
            leads.update(WfdbRecord(example.source).leads)
    usual = [lead for lead, times in leads.items() if times > max(leads.values()) / 2]
    if unit == "beat":  # One lead, so that the model also serves single-lead recorders.
        usual = [lead for lead in usual if lead.upper() in ("MLII", "II")][:1] or usual[:1]
    named = options.leads.split(",") if isinstance(options.leads, str) else options.leads
    return RecordCutting(
        unit=unit,
        leads=list(named or usual),
        rate=options.rate or 100,
        band=list(options.band or (0.5, 40)),
        window=options.window or 10,
        annotations=options.annotations,
    )
