"""The report of `train`, `evaluate` and `audit`."""

from sortal.checks.findings import ADVICE
from sortal.report import data_views, score_views
from sortal.report.page import render
from sortal.report.summary import audit_lines, score_lines
from sortal.report.thumbnails import Thumbnails
from sortal.runs.mistakes import Mistake
from sortal.runs.records import Record


def run_report(record: Record, mistakes: list[Mistake], *, pictures: bool = True) -> str:
    survey = record.survey
    classes = data_views.class_rows(survey)
    if survey.dataset.kind == "picture":
        own_charts = data_views.picture_charts(survey)
    else:
        own_charts = data_views.signal_charts(survey, classes) if pictures else []
    charts = [*own_charts, data_views.feature_map(survey, classes)]
    return render(
        "run.html",
        record=record,
        mistakes=mistakes,
        dataset=survey.dataset,
        scored=record.scored,
        score_lines=score_lines(record),
        audit_lines=audit_lines(record),
        thumbnail=Thumbnails(survey, shown=pictures),
        views=score_views,
        advice=ADVICE,
        classes=classes,
        most_classes=data_views.MOST_CLASSES_SHOWN,
        data_charts=[chart for chart in charts if chart],
    )
