"""Starting and finishing a run, and the object that Python users get back."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sortal.core.audit.findings import Finding
from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.data.tiles import cut_dataset
from sortal.core.errors import SortalError, count
from sortal.core.files import display_name, writing_to
from sortal.core.model.model import MODEL_FILE, Model
from sortal.core.model.predictions import Predictions
from sortal.core.model.signal_specs import cut_records
from sortal.core.report.run_report import RunReport
from sortal.core.report.summary import audit_lines, score_lines
from sortal.core.report.text_tables import TextTable
from sortal.core.runs.folder import RunFolder
from sortal.core.runs.mistakes import worst_mistakes
from sortal.core.runs.outputs import metrics_json, write_tables
from sortal.core.runs.records import RunRecord
from sortal.core.workers import log

_MOST_NAMED = 20


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run. Printing it gives the summary."""

    folder: Path
    summary: str
    metrics: dict[str, Any] = field(default_factory=dict)
    """The content of metrics.json."""
    findings: list[Finding] = field(default_factory=list)

    def __repr__(self) -> str:
        return self.summary

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @cached_property
    def model(self) -> Model:
        return Model(self.folder / MODEL_FILE)

    def predict(self, inputs: Any) -> Predictions:
        return self.model.predict(inputs)


def data_options(keywords: dict[str, Any]) -> DataOptions:
    known = [field.name for field in fields(DataOptions)]
    if strange := [name for name in keywords if name not in known]:
        raise SortalError(
            f"There is no option {strange[0]!r}. The options for data are {', '.join(known)}; "
            "a method's own go in settings={...}."
        )
    return DataOptions(**keywords)


def read_and_tell(
    data: Any, options: DataOptions, labels: Any, groups: Any, model: Model | None = None
) -> Dataset:
    """With a model, records and pictures are cut as they were for its training."""
    if model is not None:
        options = replace(options, kind=model.card.input.kind)
    dataset = read_dataset(data, options, labels, groups)
    cutting = None
    if model is not None and model.card.input.kind == dataset.kind:
        cutting = getattr(model.card.input, "cutting", None)
    dataset = (cut_records if dataset.holds_records else cut_dataset)(dataset, options, cutting)
    size, classes = (
        count(len(dataset), dataset.kind),
        count(len(dataset.classes), "class", "classes"),
    )
    log.info("Found %s in %s: %s.", size, classes, dataset.layout)
    return dataset


def finish_run(
    record: RunRecord,
    model: bytes | None,
    folder: RunFolder,
    *,
    pictures: bool,
    tables: Sequence[TextTable] = (),
) -> Run:
    unreadable = record.feature_set.unreadable
    for example, cause in unreadable[:_MOST_NAMED]:
        log.warning("Left out %s: %s.", example.name, cause)
    if len(unreadable) > _MOST_NAMED:
        log.warning("Left out %s more; findings.csv names them.", len(unreadable) - _MOST_NAMED)
    with writing_to(folder.path):
        mistakes = []
        if model is not None:
            (folder.draft / MODEL_FILE).write_bytes(model)
            mistakes = worst_mistakes(record, folder.draft / MODEL_FILE if pictures else None)
        write_tables(record, folder.draft)
        report = RunReport(record, tables, pictures=pictures)
        report.export(folder.draft / "export")
        (folder.draft / "report.html").write_text(report.html(mistakes), encoding="utf-8")
        folder.publish()
    findings = [finding for found in record.findings.values() for finding in found]
    return Run(folder.path, _summary(record, folder.path), metrics_json(record), findings)


def _summary(record: RunRecord, folder: Path) -> str:
    lines = []
    for block in (score_lines(record) + record.notes * bool(record.scored), audit_lines(record)):
        lines += block[:1] + [f"  {line}" for line in block[1:]]
    lines += record.notes * (not record.scored)
    lines.append(f"Report: {display_name(folder / 'report.html')}")
    if record.command == "train":
        model = shlex.quote(display_name(folder / MODEL_FILE))
        lines.append(f"Next: sortal predict {model} NEW_{record.feature_set.dataset.kind.upper()}S")
    return "\n".join(lines)
