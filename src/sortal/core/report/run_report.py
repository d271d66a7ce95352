"""The report of `train`, `evaluate` and `audit`."""

from collections.abc import Sequence
from pathlib import Path

from sortal.core.audit.findings import ADVICE
from sortal.core.data.recordings.clips import is_sound
from sortal.core.report import data_views, exports, score_views
from sortal.core.report.page import render
from sortal.core.report.summary import audit_lines, caveat_lines, score_lines
from sortal.core.report.text_tables import TextTable
from sortal.core.report.thumbnails import Thumbnails
from sortal.core.runs.mistakes import Mistake
from sortal.core.runs.records import RunRecord


class RunReport:
    def __init__(self, record: RunRecord, tables: Sequence[TextTable], *, pictures: bool) -> None:
        """`tables` are shown after the scores."""
        self._record, self._tables, self._pictures = record, tables, pictures
        feature_set, scored = record.feature_set, record.scored
        assessment = record.assessment
        self._assessment = assessment if assessment and assessment.has_scores else None
        self._classes = data_views.class_rows(feature_set)
        if feature_set.dataset.kind == "picture":
            own_charts = data_views.picture_charts(feature_set)
        elif is_sound(feature_set.dataset.cutting):
            own_charts = [data_views.spectrum_chart(feature_set, self._classes)] if pictures else []
        else:
            own_charts = data_views.signal_charts(feature_set, self._classes) if pictures else []
        self._charts = {
            "data": list(
                filter(None, [*own_charts, data_views.feature_map(feature_set, self._classes)])
            ),
            "score": score_views.threshold_charts(scored) + score_views.training_charts(record)
            if scored
            else [],
            "trust": [score_views.reliability_chart(scored)] if scored else [],
        }

    def html(self, mistakes: list[Mistake]) -> str:
        record, assessment = self._record, self._assessment
        return render(
            "run.html",
            record=record,
            mistakes=mistakes,
            dataset=record.feature_set.dataset,
            scored=record.scored,
            own_scores=assessment and assessment.html(pictures=self._pictures),
            score_lines=score_lines(record),
            audit_lines=audit_lines(record),
            thumbnail=Thumbnails(record.feature_set, shown=self._pictures),
            views=score_views,
            advice=ADVICE,
            classes=self._classes,
            most_classes=data_views.MOST_CLASSES_SHOWN,
            charts=self._charts,
            tables=self._tables,
        )

    def export(self, folder: Path) -> None:
        record, dataset = self._record, self._record.feature_set.dataset
        if self._assessment is not None:
            self._assessment.export(folder)
        if record.scored is None or record.card is None:
            return
        charts = [chart for section in self._charts.values() for chart in section]
        exports.write_exports(folder, [*exports.score_tables(record.scored), *self._tables], charts)
        embeddings = (
            record.feature_set.embeddings if record.embeddings is None else record.embeddings
        )
        exports.write_data_exports(
            folder, dataset, record.audit.group_names, record.scored, embeddings
        )
        method = record.card.method, record.provenance.get("settings")
        notes = [note for note in record.notes if note not in dataset.notes] + caveat_lines(record)
        exports.write_methods(folder, dataset, record.protocol, [method], notes)
