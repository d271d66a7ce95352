"""From a Dataset of WFDB records to one of their beats or windows."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.errors import UnreadableError
from sortal.core.workers import progress
from sortal.domains.ecg.cutting import RecordCutting
from sortal.domains.ecg.wfdb_records import HEADER_SUFFIX, WfdbRecord


def cut_records(
    dataset: Dataset, options: DataOptions, cutting: RecordCutting | None = None
) -> Dataset:
    """A Dataset of records becomes one of their beats, windows or whole signals."""
    cutting = cutting or _choose_cutting(dataset, options)
    examples = []
    for whole in progress(dataset.examples, "Reading records", len(dataset)):
        record = whole.name.removesuffix(HEADER_SUFFIX)
        columns = {**whole.columns, "record": record}
        for one in cutting.cut(replace(whole, columns=columns), labelled=True):
            is_part = one.place.time is not None and cutting.unit != "record"
            examples.append(replace(one, name=f"{record}@{one.place.time}s" if is_part else record))
    layout = f"{cutting.unit}s of {len(dataset):,} WFDB records, lead {', '.join(cutting.leads)}"
    return replace(
        dataset,
        examples=examples,
        layout=layout,
        group_columns=tuple(dict.fromkeys([*dataset.group_columns, "record"])),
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
