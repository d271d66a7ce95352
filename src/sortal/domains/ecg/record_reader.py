"""From a Dataset of WFDB records to one of their beats or windows."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.workers import progress
from sortal.domains.ecg.cutting import RecordCutting, lead_names
from sortal.domains.ecg.headers import HEADER_SUFFIX
from sortal.domains.ecg.wfdb_records import WfdbRecord

_SAMPLED_RECORDS = 50


def cut_records(
    dataset: Dataset,
    options: DataOptions,
    cutting: RecordCutting | None = None,
    *,
    only_to_count: bool = False,
) -> Dataset:
    """A Dataset of records becomes one of their beats, windows or whole signals."""
    if options.rate is not None and not 1 <= options.rate <= 50_000:
        raise SortalError(f"--rate is {options.rate}; it must be from 1 to 50,000 Hz.")
    if options.window is not None and not 0.1 <= options.window <= 300:
        raise SortalError(f"--window is {options.window}; it must be from 0.1 to 300 seconds.")
    cutting = _as_asked(cutting, options) if cutting else _choose_cutting(dataset, options)
    if cutting.unit == "beat":
        dataset = _without_own_labels(dataset, cutting)
    examples, is_grouped = [], "record" in dataset.group_columns
    for whole in progress(dataset.examples, "Reading records", len(dataset)):
        record = whole.name.removesuffix(HEADER_SUFFIX)
        group = whole.columns.get("record") if is_grouped else None
        columns = {**whole.columns, "record": group or record}
        whole = replace(whole, columns=columns)
        is_counted = only_to_count and cutting.unit == "record"
        for one in [whole] if is_counted else cutting.cut(whole, labelled=True):
            is_part = one.place.time is not None and cutting.unit != "record"
            examples.append(replace(one, name=f"{record}@{one.place.time}s" if is_part else record))
    return replace(
        dataset,
        examples=examples,
        layout=_in_words(dataset, cutting),
        group_columns=tuple(dict.fromkeys([*dataset.group_columns, "record"])),
        holds_records=False,
        cutting=cutting,
    )


def _in_words(dataset: Dataset, cutting: RecordCutting) -> str:
    leads = ", ".join(cutting.leads)
    if cutting.stand_ins:
        leads = f"{', '.join(cutting.stand_ins)} for {leads}"
    words = f"{cutting.unit}s of {len(dataset):,} WFDB records, lead {leads}"
    return f"{words}; {dataset.layout}" if dataset.classes else words


def _as_asked(cutting: RecordCutting, options: DataOptions) -> RecordCutting:
    """A model's cutting. Other records may name their leads and annotations otherwise."""
    band = list(options.band) if options.band else None
    given = {"unit": options.unit, "rate": options.rate, "band": band, "window": options.window}
    for name, value in given.items():
        if value not in (None, learnt := getattr(cutting, name)):
            raise SortalError(
                f"--{name} is {value}, but the model learnt with {learnt}. Leave the flag out."
            )
    if options.annotations != DataOptions.annotations:
        cutting = replace(cutting, annotations=options.annotations)
    return cutting.with_leads(options.leads) if options.leads else cutting


def _without_own_labels(dataset: Dataset, cutting: RecordCutting) -> Dataset:
    """Beats take their labels from annotations, so a table's label column is only kept."""
    if not dataset.classes:
        return dataset
    columns = [name for table in dataset.tables for name in table.columns("label")]
    tables = tuple(
        replace(
            table,
            roles={name: "kept" if name in columns else role for name, role in table.roles.items()},
            label_is_guess=False,
        )
        for table in dataset.tables
    )
    note = (
        f"Beats take their labels from the .{cutting.annotations} files. To train on "
        + (f"the column {columns[0]!r}" if len(columns) == 1 else "the records' own labels")
        + " instead, give --unit record."
    )
    others = [one for one in dataset.notes if not any(repr(name) in one for name in columns)]
    examples = [replace(one, labels=()) for one in dataset.examples]
    return replace(dataset, examples=examples, tables=tables, notes=(*others, note))


def _choose_cutting(dataset: Dataset, options: DataOptions) -> RecordCutting:
    records = []
    for example in dataset.examples[:: max(1, len(dataset) // _SAMPLED_RECORDS)]:
        with suppress(UnreadableError):
            records.append(WfdbRecord(example.source))
    unit = options.unit or _usual_unit(dataset, records, options.annotations)
    found = Counter(lead for record in records for lead in record.leads)
    usual = [lead for lead, times in found.items() if times > max(found.values()) / 2]
    if unit == "beat":  # One lead, so that the model also serves single-lead recorders.
        usual = [lead for lead in usual if lead.upper() in ("MLII", "II")][:1] or usual[:1]
    leads = lead_names(options.leads) if options.leads else usual
    return RecordCutting(
        unit=unit,
        leads=leads,
        rate=options.rate or 100,
        band=list(options.band or (0.5, 40)),
        window=options.window or 10,
        annotations=options.annotations,
        units=[] if unit == "beat" else _usual_units(records, leads),
    )


def _usual_unit(dataset: Dataset, records: list[WfdbRecord], annotations: str) -> str:
    """A column that was merely left over tells of the records, if their beats have classes."""
    if len(dataset.classes) < 2:
        return "beat"
    classes = set[str]()
    if any(table.label_is_guess for table in dataset.tables):
        for record in records:
            with suppress(UnreadableError):
                marks = record.annotations(annotations)
                classes.update(marks.classes if marks else ())
    return "beat" if len(classes) > 1 else "record"


def _usual_units(records: list[WfdbRecord], leads: list[str]) -> list[str]:
    found = []
    for record in records:
        with suppress(UnreadableError):
            found.append([record.units[channel] for channel in record.channels(leads)])
    return [Counter(units).most_common(1)[0][0] for units in zip(*found, strict=True)]
