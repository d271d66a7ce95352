"""Writing a comparison's or a reproduction's folder."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sortal.api.run import Run
from sortal.files import atomic_text, display_name, write_csv, writing_to
from sortal.learners.settings import settings_of
from sortal.report import study_views as views
from sortal.report.exports import write_data_exports, write_exports, write_methods
from sortal.report.page import render
from sortal.report.summary import audit_lines
from sortal.report.tables import TextTable
from sortal.runs.folder import RunFolder
from sortal.runs.jobs import provenance
from sortal.runs.outputs import METRICS_VERSION, prediction_rows, write_tables
from sortal.runs.records import Record
from sortal.study.bench import Bench
from sortal.study.comparison import Comparison, figure


def finish_study(
    folder: RunFolder,
    bench: Bench,
    comparison: Comparison,
    title: str,
    lines: list[str],
    tables: list[TextTable],
    shown: str,
    more: Mapping[str, Any] = {},
) -> Run:
    """`shown` opens the summary, and `more` joins metrics.json."""
    facts, best = provenance(bench.survey, bench.options), comparison.ranked[0]
    audited = Record(
        command="audit", survey=bench.survey, audit=bench.audit, notes=[], provenance=facts
    )
    tables = [*tables, views.details(comparison), *views.confusion_table(best)]
    charts, export = views.overlaid_charts(comparison), folder.draft / "export"
    metrics = {**_metrics(comparison), "verdict": lines, **more, **facts}
    page = render(
        "study.html",
        title=title,
        lines=lines,
        audit_lines=audit_lines(audited),
        tables=tables,
        charts=charts,
    )
    with writing_to(folder.path):
        write_tables(audited, folder.draft)
        (folder.draft / "report.html").write_text(page, encoding="utf-8")
        (folder.draft / "metrics.json").write_text(
            json.dumps(metrics, indent=2, ensure_ascii=False), encoding="utf-8"
        )
        with atomic_text(folder.draft / "predictions.csv") as stream:
            header = ["path", "truth", "label", "confidence", "group", "fold", "method", "seed"]
            write_csv(stream, header, _prediction_rows(bench, comparison))
        write_exports(export, tables, charts)
        write_data_exports(
            export, bench.dataset, bench.audit.group_names, best.runs[0], bench.survey.directions
        )
        methods = [
            (one.candidate.name, settings_of(one.candidate.method))
            for one in comparison.ranked
            if one.candidate
        ]
        write_methods(export, bench.dataset, comparison.protocol, methods, views.TESTS)
        folder.publish()
    summary = [
        shown,
        "",
        *lines,
        *audit_lines(audited),
        f"Report: {display_name(folder.path / 'report.html')}",
    ]
    return Run(folder.path, "\n".join(summary), metrics, bench.audit.findings)


def _metrics(comparison: Comparison) -> dict[str, Any]:
    methods = {
        one.title: {name: figure(one, name).to_json() for name in one.runs[0].metrics.overall}
        | ({"settings": settings_of(one.candidate.method)} if one.candidate else {})
        for one in comparison.ranked
    }
    best = comparison.ranked[0].title
    return {
        "format_version": METRICS_VERSION,
        "method": best,
        "protocol": comparison.protocol,
        **methods[best],
        "methods": methods,
        "failed": {one.title: one.error for one in comparison.results if one.error},
        "pairs": [
            {"method": a, "against": b, **one._asdict()} for (a, b), one in comparison.pairs.items()
        ],
    }


def _prediction_rows(bench: Bench, comparison: Comparison) -> Iterator[list[Any]]:
    for result in comparison.ranked:
        for seed, scored in enumerate(result.runs, bench.options.seed):
            for row in prediction_rows(bench.dataset.names, bench.audit.group_names, scored):
                yield [*row, result.title, seed]
