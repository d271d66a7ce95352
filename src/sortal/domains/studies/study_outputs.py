"""Writing a comparison's or a reproduction's folder."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortal.core.api.calls import Call
from sortal.core.api.publishing import Run, publish
from sortal.core.report.exports import write_data_exports, write_exports, write_methods
from sortal.core.report.page import render
from sortal.core.report.summary import audit_lines, caveat_lines
from sortal.core.report.text_tables import TextTable
from sortal.core.runs.folder import RunFolder
from sortal.core.runs.jobs import provenance
from sortal.core.runs.notes import class_notes
from sortal.core.runs.outputs import PREDICTION_COLUMNS, prediction_rows, run_tables
from sortal.core.runs.records import RunRecord
from sortal.core.settings import settings_of
from sortal.domains.studies import study_views as views
from sortal.domains.studies.comparison import Comparison, figure
from sortal.domains.studies.study import MethodResult, Study


def finish_study(
    call: Call,
    folder: RunFolder,
    study: Study,
    comparison: Comparison,
    title: str,
    lines: list[str],
    tables: list[TextTable],
    shown: str,
    more: Mapping[str, Any] = {},
) -> Run:
    """`shown` opens the summary, and `more` joins metrics.json."""
    facts, best = provenance(study.feature_set, study.options), comparison.ranked[0]
    audited = RunRecord(
        command="audit",
        feature_set=study.feature_set,
        audit=study.audit,
        notes=[],
        provenance=facts,
    )
    notes = class_notes(study.dataset, best.runs[0], None)
    cautions = [*notes, *audit_lines(audited)]
    tables = [*tables, views.details(comparison), *views.confusion_table(best)]
    charts = views.overlaid_charts(comparison)
    metrics = {**_metrics(comparison), "verdict": lines, "notes": notes, **more, **facts}
    page = render(
        "study.html",
        __package__,
        title=title,
        lines=lines,
        audit_lines=cautions,
        tables=tables,
        charts=charts,
    )

    def write_export(export: Path) -> None:
        write_exports(export, tables, charts)
        write_data_exports(
            export,
            study.dataset,
            study.audit.group_names,
            best.runs[0],
            study.feature_set.embeddings,
        )
        methods = [
            (one.candidate.name, settings_of(one.candidate.method))
            for one in comparison.ranked
            if one.candidate
        ]
        closing = [views.TESTS, *notes, *caveat_lines(audited)]
        write_methods(export, study.dataset, comparison.protocol, methods, closing)

    return publish(
        call,
        folder,
        summary=[shown, "", *lines, *cautions],
        report=page,
        metrics=metrics,
        tables=run_tables(audited) | {"predictions.csv": _prediction_rows(study, comparison)},
        export=write_export,
        findings=study.audit.findings,
    )


def _metrics(comparison: Comparison) -> dict[str, Any]:
    methods = {
        one.title: _figures(one)
        | ({"settings": settings_of(one.candidate.method)} if one.candidate else {})
        for one in comparison.ranked
    }
    best = comparison.ranked[0].title
    return {
        "method": best,
        "protocol": comparison.protocol,
        **methods[best],
        "methods": methods,
        "failed": {one.title: one.error for one in comparison.results if one.error},
        "pairs": [
            {"method": a, "against": b, **one.to_json()} for (a, b), one in comparison.pairs.items()
        ],
    }


def _figures(result: MethodResult) -> dict[str, Any]:
    figures: dict[str, Any] = {
        name: figure(result, name).to_json() for name in result.runs[0].metrics.overall
    }
    figures["scored"] = len(result.runs[0].rows)
    if given := [run.as_given for run in result.runs if run.as_given]:
        figures["leaked"] = len(given[0].rows) - figures["scored"]
        figures["as_given"] = _figures(replace(result, runs=given))
    return figures


def _prediction_rows(study: Study, comparison: Comparison) -> Iterator[list[Any]]:
    yield [*PREDICTION_COLUMNS, "method", "seed", "leaked"]
    for result in comparison.ranked:
        for seed, scored in enumerate(result.runs, study.options.seed):
            for *row, leaked in prediction_rows(
                study.dataset.names, study.audit.group_names, scored
            ):
                yield [*row, result.title, seed, leaked]
