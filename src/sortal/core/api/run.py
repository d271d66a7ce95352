"""Starting a run of `train`, `evaluate` or `audit`, and handing it to the publisher."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.api.publishing import Run, publish
from sortal.core.data.class_names import as_known_to
from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.data.options import data_options as data_options
from sortal.core.data.overview import Overview
from sortal.core.data.read import cut_up, read_dataset, refuse_idle_flags
from sortal.core.data.recordings.clips import as_clips
from sortal.core.data.recordings.cutting import holds_recordings
from sortal.core.data.recordings.windowing import Windowing
from sortal.core.data.tasks import for_task
from sortal.core.errors import SortalError
from sortal.core.files import display_name, writing_to
from sortal.core.lazy import resolve
from sortal.core.model.model import MODEL_FILE, Model
from sortal.core.model.window_specs import windowing_for
from sortal.core.report.run_report import RunReport
from sortal.core.report.summary import audit_lines, score_lines
from sortal.core.report.text_tables import TextTable
from sortal.core.runs.folder import RunFolder
from sortal.core.runs.learnt import LEARNT_FILE
from sortal.core.runs.mistakes import worst_mistakes
from sortal.core.runs.outputs import metrics_json, run_tables
from sortal.core.runs.records import RunRecord
from sortal.core.runs.window_choice import cut_by_best_window
from sortal.core.workers import log

FIELD_SCORES = {"beats": "domains.ecg.aami:aami_scores"}
"""By reader, what gives a field's own scores: entries for metrics.json, and tables."""

_MOST_NAMED = 20


def read_and_tell(
    data: Any,
    options: DataOptions,
    labels: Any,
    groups: Any,
    model: Model | None = None,
    *,
    takes_pixels: bool = False,
) -> Dataset:
    """With a model, records and pictures are cut as they were for its training."""
    if model is not None:
        options = replace(options, kind=model.card.input.kind)
        if options.task not in (None, task := model.card.target_type.name):
            raise SortalError(f"--task is {options.task}, and the model's task is {task}.")
        options = replace(options, task="pixels" if model.card.maps_pixels else "labels")
        if model.card.maps_pixels and options.bands is None:  # Mosaics are laid out by their bands.
            options = replace(options, bands=getattr(model.card.input, "bands", ()) or None)
        if isinstance(learnt := model.card.input.cutting, Windowing):
            options = replace(options, window=options.window or learnt.window)
    dataset = read_dataset(data, options, labels, groups)
    if model is not None:
        dataset = as_known_to(dataset, model.card.classes)
    dataset = for_task(dataset, options, model.card.training.get("legend", ()) if model else ())
    if dataset.pixel_classes and not takes_pixels:
        raise SortalError(
            f"{dataset.title} has a class for each pixel, and this command compares methods for "
            "whole pictures. Use `sortal train`."
        )
    is_its_kind = model is not None and model.card.input.kind == dataset.kind
    if holds_recordings(dataset) and not (model or options.window or as_clips(dataset, options)):
        refuse_idle_flags(dataset, options)
        dataset = cut_by_best_window(dataset, options)
    else:
        cutting = model.card.input.cutting if model and is_its_kind else None
        if model and cutting is None and holds_recordings(dataset):  # The user cut its windows.
            cutting = windowing_for(model.card.input, options.rate)
        dataset = cut_up(dataset, options, cutting)
    for line in Overview(dataset).brief():
        log.info("%s", line)
    return dataset


def finish_run(
    call: Call,
    record: RunRecord,
    model: bytes | None,
    folder: RunFolder,
    *,
    pictures: bool,
    tables: Sequence[TextTable] = (),
) -> Run:
    told = "\n".join(Overview(record.feature_set.dataset).brief())
    unreadable = [
        (one, cause) for one, cause in record.feature_set.unreadable if repr(one.name) not in told
    ]
    for example, cause in unreadable[:_MOST_NAMED]:
        log.warning("Left out %s: %s.", example.name, cause)
    if len(unreadable) > _MOST_NAMED:
        log.warning("Left out %s more; findings.csv names them.", len(unreadable) - _MOST_NAMED)
    mistakes = []
    if model is not None:
        with writing_to(folder.path):
            (folder.draft / MODEL_FILE).write_bytes(model)
            if record.learnt is not None:
                record.learnt.save(folder.draft / LEARNT_FILE)
        mistakes = worst_mistakes(record, folder.draft / MODEL_FILE if pictures else None)
    cutting = record.feature_set.dataset.cutting
    place = FIELD_SCORES.get(cutting.reader) if cutting else None
    field_metrics, field_tables = resolve(place)(record) if place else ({}, [])
    report = RunReport(record, [*field_tables, *tables], pictures=pictures)
    return publish(
        call,
        folder,
        summary=_summary(record),
        report=report.html(mistakes),
        metrics=metrics_json(record) | field_metrics,
        tables=run_tables(record),
        export=report.export,
        findings=[finding for found in record.findings.values() for finding in found],
        next_step=_next_step(record, folder.path),
    )


def _summary(record: RunRecord) -> list[str]:
    def indented(block: list[str]) -> list[str]:
        return block[:1] + [f"  {line}" for line in block[1:]]

    if record.answered is None and record.assessment is None:
        return indented(audit_lines(record)) + record.notes
    return indented(score_lines(record) + record.notes) + indented(audit_lines(record))


def _next_step(record: RunRecord, folder: Path) -> str | None:
    model, kind = shlex.quote(display_name(folder / MODEL_FILE)), record.feature_set.dataset.kind
    maps = " --map MAPS" if record.card and record.card.maps_pixels else ""
    return (
        f"sortal predict {model} NEW_{kind.upper()}S{maps}" if record.command == "train" else None
    )
