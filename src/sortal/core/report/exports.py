"""A run's export/ folder: what a paper about it would need."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sortal.core.data.dataset import LABEL_SEPARATOR, Dataset
from sortal.core.files import atomic_text, distinct_file_names, write_csv
from sortal.core.methods.registry import METHODS
from sortal.core.report.charts import Chart
from sortal.core.report.score_views import FIGURES
from sortal.core.report.text_tables import TextTable, with_interval
from sortal.core.runs.records import Scored
from sortal.core.settings import as_typed
from sortal.version import __version__


def write_exports(folder: Path, tables: Sequence[TextTable], charts: Sequence[Chart]) -> None:
    folder.mkdir(exist_ok=True)
    for table, stem in zip(tables, _stems(one.title for one in tables), strict=True):
        for suffix, text in (
            ("csv", table.csv()),
            ("md", table.markdown()),
            ("tex", table.latex()),
        ):
            (folder / f"{stem}.{suffix}").write_text(text, encoding="utf-8")
    for chart, stem in zip(charts, _stems(one.title for one in charts), strict=True):
        (folder / f"{stem}.svg").write_text(chart.svg(legend=True), encoding="utf-8")


def _stems(titles: Iterable[str]) -> list[str]:
    return distinct_file_names(re.sub(r"\W+", "-", title.lower()).strip("-") for title in titles)


def score_tables(scored: Scored) -> list[TextTable]:
    metrics = scored.metrics
    overall = [[FIGURES[name][0], with_interval(metrics.overall[name])] for name in FIGURES]
    each = [
        [
            name,
            str(metrics.support[index]),
            *(with_interval(column[index]) for column in metrics.per_class.values()),
        ]
        for index, name in enumerate(scored.classes)
    ]
    header = ["Class", "Scored", "Precision", "Recall", "Specificity", "False positive rate", "F1"]
    return [
        TextTable("Scores", ["Figure", "% (95% interval)"], overall),
        TextTable("Classes", header, each),
    ]


def write_data_exports(
    folder: Path, dataset: Dataset, groups: Sequence[str], scored: Scored, embeddings: np.ndarray
) -> None:
    """embeddings.npz, and folds.csv, where a row that is not scored is 'train' or 'leaked'."""
    folds = dict(zip(scored.rows.tolist(), scored.folds.tolist(), strict=True))
    leaked = (scored.as_given or scored).rows.tolist()
    folds = dict.fromkeys(leaked, "leaked") | folds
    trained = set(dataset.parts[scored.rows]) if dataset.scored_part in folds.values() else set()
    rows = (
        [
            one.name,
            LABEL_SEPARATOR.join(one.labels),
            groups[row],
            folds.get(row, "" if one.part in trained else "train"),
        ]
        for row, one in enumerate(dataset.examples)
    )
    with atomic_text(folder / "folds.csv") as stream:
        write_csv(stream, ["path", "truth", "group", "fold"], rows)
    np.savez(
        folder / "embeddings.npz", paths=dataset.names, embeddings=embeddings.astype(np.float16)
    )


def write_methods(
    folder: Path,
    dataset: Dataset,
    protocol: str,
    methods: Iterable[tuple[str, Mapping[str, Any] | None]],
    more: Iterable[str],
) -> None:
    """methods.txt, a paragraph to adapt, and the references that it cites as references.bib.

    A method's settings are None where they are not known. `more` are closing sentences.
    """
    described, papers = [], {}
    for name, settings in methods:
        changed, citation = settings or {}, ""
        if entry := METHODS.get(name):
            changed = {k: v for k, v in changed.items() if v != getattr(entry.method, k)}
            papers[entry.paper.key], citation = entry.paper, f": {entry.about} [@{entry.paper.key}]"
        given = ", ".join(f"{key} {as_typed(value)}" for key, value in changed.items())
        given = "a saved model" if settings is None else given or "default settings"
        described.append(f"{name} ({given}){citation}")
    paragraph = (
        f"The data were {len(dataset):,} {dataset.noun}s in {len(dataset.classes):,} classes. With "
        f"Sortal {__version__}, we evaluated {'; '.join(dict.fromkeys(described))}. The "
        "protocol was "
        f"{protocol}. Penalties, epochs and calibration were chosen within the training rows. "
        "Intervals are 95% Wilson intervals for the effective sample size that a bootstrap over "
        f"groups gives. {' '.join(more)}"
    )
    (folder / "methods.txt").write_text(paragraph.strip() + "\n", encoding="utf-8")
    (folder / "references.bib").write_text(
        "\n".join(one.bibtex() for one in papers.values()), encoding="utf-8"
    )
