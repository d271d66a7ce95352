"""The report of `train`, `evaluate` and `audit`."""

from collections.abc import Sequence
from pathlib import Path

from sortal.checks.findings import ADVICE
from sortal.report import data_views, exports, score_views
from sortal.report.page import render
from sortal.report.summary import audit_lines, score_lines
from sortal.report.tables import TextTable
from sortal.report.thumbnails import Thumbnails
from sortal.runs.mistakes import Mistake
from sortal.runs.records import Record


class RunReport:
    def __init__(self, record: Record, tables: Sequence[TextTable], *, pictures: bool) -> None:
        """`tables` are shown after the scores."""
        self._record, self._tables, self._pictures = record, tables, pictures
        survey, scored = record.survey, record.scored
        self._classes = data_views.class_rows(survey)
        if survey.dataset.kind == "picture":
            own_charts = data_views.picture_charts(survey)
        else:
            own_charts = data_views.signal_charts(survey, self._classes) if pictures else []
        self._charts = {
            "data": list(
                filter(None, [*own_charts, data_views.feature_map(survey, self._classes)])
            ),
            "score": score_views.threshold_charts(scored) + score_views.training_charts(record)
            if scored
            else [],
            "trust": [score_views.reliability_chart(scored)] if scored else [],
        }

    def html(self, mistakes: list[Mistake]) -> str:
        record = self._record
        return render(
            "run.html",
            record=record,
            mistakes=mistakes,
            dataset=record.survey.dataset,
            scored=record.scored,
            score_lines=score_lines(record),
            audit_lines=audit_lines(record),
            thumbnail=Thumbnails(record.survey, shown=self._pictures),
            views=score_views,
            advice=ADVICE,
            classes=self._classes,
            most_classes=data_views.MOST_CLASSES_SHOWN,
            charts=self._charts,
            tables=self._tables,
        )

    def export(self, folder: Path) -> None:
        record, dataset = self._record, self._record.survey.dataset
        if record.scored is None or record.card is None:
            return
        charts = [chart for section in self._charts.values() for chart in section]
        exports.write_exports(folder, [*exports.score_tables(record.scored), *self._tables], charts)
        embeddings = record.survey.directions if record.embeddings is None else record.embeddings
        exports.write_data_exports(
            folder, dataset, record.audit.group_names, record.scored, embeddings
        )
        method = record.card.method, record.provenance.get("settings", {})
        exports.write_methods(folder, dataset, record.protocol, [method])
