"""A pixel model's scores: in words, as JSON, as tables and as a part of the report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from PIL import Image

from sortal.core.audit.checks import Audit
from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.errors import count
from sortal.core.lazy import resolve
from sortal.core.model.explanations import encode
from sortal.core.report.charts import Axis, Chart, Series
from sortal.core.report.exports import write_exports
from sortal.core.report.page import data_address, render
from sortal.core.report.score_views import reliability_of
from sortal.core.report.text_tables import TextTable, with_interval
from sortal.core.scoring.curves import reliability
from sortal.core.scoring.pixels import PixelMetrics, measure_pixels, overlap_scores
from sortal.domains.maps.drawing import palette, tinted
from sortal.domains.maps.judging import Judge, Judged, Shown

REMARKS = ("domains.maps.geo.misses:remark_on_spraying",)
"""Places of `(held_out, options) -> Remarks | None`, for maps whose size on the ground is known."""

FIGURES = {
    "mean_iou": ("Mean IoU", "The overlap of map and truth over their union. Classes count alike."),
    "mean_dice": ("Mean Dice", "Twice the overlap, over the sum of both areas."),
    "pixel_accuracy": ("Pixel accuracy", "The share of pixels that are right."),
    "cover_error": ("Error in cover", "How far a class's share of a picture is off, on average."),
}
PER_CLASS = {
    "iou": "IoU",
    "dice": "Dice",
    "precision": "Precision",
    "recall": "Recall",
    "cover_error": "Error in cover",
}
_MOST_LISTED, _MOST_IN_MATRIX = 8, 30


class Remarks(NamedTuple):
    lines: Sequence[str] = ()
    metrics: Mapping[str, Any] = {}
    tables: Sequence[TextTable] = ()


@dataclass(frozen=True)
class PixelAssessment:
    judge: Judge
    dataset: Dataset
    audit: Audit
    options: DataOptions
    protocol: str
    """As in 'Measured on the given test split'."""
    by: list[str] | None

    @cached_property
    def _clean(self) -> list[Judged]:
        return [one for one in self._all if one.row in self.judge.clean_rows]

    @cached_property
    def _all(self) -> list[Judged]:
        return sorted(self.judge.judged, key=lambda one: one.row)

    def _measure(self, judged: list[Judged]) -> PixelMetrics:
        groups = self.audit.groups[[one.row for one in judged]]
        return measure_pixels(np.array([one.counts for one in judged]), groups)

    @cached_property
    def _scores(self) -> PixelMetrics:
        return self._measure(self._clean)

    @cached_property
    def _by(self) -> dict[str, PixelMetrics]:
        """The lowest first."""
        values = [self.by[one.row] or "(blank)" for one in self._clean] if self.by else []
        scores = {
            value: self._measure(
                [one for one, own in zip(self._clean, values, strict=True) if own == value]
            )
            for value in dict.fromkeys(values)
        }
        return dict(sorted(scores.items(), key=lambda pair: pair[1].overall["mean_iou"].value))

    @cached_property
    def _remarks(self) -> list[Remarks]:
        held_out = self.judge.on_ground
        return [
            found
            for place in REMARKS
            if held_out and (found := resolve(place)(held_out, self.options))
        ]

    @cached_property
    def _checks(self) -> tuple[np.ndarray, np.ndarray]:
        confidence, right = np.hstack([one.checks for one in self._clean])
        return confidence.astype(float), right > 0

    @property
    def has_scores(self) -> bool:
        return bool(self._clean)

    def lines(self) -> list[str]:
        leaked = len(self._all) - len(self._clean)
        as_given = self._measure(self._all).overall["mean_iou"].value if leaked else None
        if not self._clean:
            return [
                "No honest score",
                f"The model has learnt every one of these {count(leaked, 'picture')}, or a copy, "
                "or its subject. Score it on new pictures, or train with --split groups.",
                f"As given, its mean IoU is {as_given or 0:.1%}, which flatters it.",
            ]
        scores, classes = self._scores, self.judge.classes
        lines = [f"Mean IoU {scores.overall['mean_iou']}", f"Measured {self.protocol}."]
        if as_given is not None:
            leaks = count(leaked, "leaked picture")
            lines.append(f"With the {leaks}, the split as given would claim {as_given:.1%}.")
        ious = [
            (one.value, name) for one, name in zip(scores.per_class["iou"], classes, strict=True)
        ]
        ranked = [f"{name} {iou:.1%}" for iou, name in sorted(one for one in ious if one[0] >= 0)]
        lines.append(f"IoU, the overlap of map and truth, lowest first: {_listed(ranked)}")
        lines.append(f"Answering the commonest class everywhere would score {scores.baseline:.1%}.")
        if scores.overall["mean_iou"].low <= scores.baseline:
            lines[-1] += " This score does not show that the model beats that answer."
        lines.append(self._cover_line())
        if self._by:
            shown = [
                f"{name} {one.overall['mean_iou'].value:.1%}" for name, one in self._by.items()
            ]
            lines.append(f"By {self.options.by}, lowest first: {_listed(shown)}")
        return lines + [line for one in self._remarks for line in one.lines]

    @property
    def _labelled_share(self) -> float:
        return round(float(self.judge.confusion.sum() / self.judge.mapped_pixels), 6)

    def _cover_line(self) -> str:
        if self._labelled_share < 0.5:
            return (
                f"Only {self._labelled_share:.1%} of the pixels have a label, and every figure is "
                "of those alone. Whole maps and their cover may be much further off: look at some."
            )
        errors = [one.value for one in self._scores.per_class["cover_error"]]
        return (
            f"A class's cover of a picture is off by {100 * np.mean(errors):.1f} points on average,"
            f" and most for {self.judge.classes[np.argmax(errors)]}: {100 * max(errors):.1f}."
        )

    def metrics(self) -> dict[str, Any]:
        classes = self.judge.classes
        found: dict[str, Any] = {"task": "pixels", "scored": len(self._clean), "classes": classes}
        if self._clean:
            found |= self._scores.to_json(classes) | {
                "labelled_share": self._labelled_share,
                "confusion": self.judge.confusion.tolist(),
                "calibration_error": round(reliability(*self._checks).error, 6),
                "unfamiliar_share": float(np.mean([not one.is_familiar for one in self._clean])),
            }
        if leaked := len(self._all) - len(self._clean):
            as_given = {"scored": len(self._all), **self._measure(self._all).to_json(classes)}
            found |= {"leaked": leaked, "as_given": as_given}
        if self._by:
            found["by"] = {value: one.to_json(classes) for value, one in self._by.items()}
        return found | {name: value for one in self._remarks for name, value in one.metrics.items()}

    def predictions(self) -> Iterator[list[Any]]:
        each = [
            f"{what}_{name}"
            for what in ("iou", "true_cover", "cover")
            for name in self.judge.classes
        ]
        yield [
            "path",
            "mean_iou",
            "pixel_accuracy",
            "confidence",
            "group",
            "fold",
            "familiar",
            *each,
            "leaked",
        ]
        for one in self._all:
            ious = overlap_scores(*one.counts)["iou"]
            figures = np.r_[ious, one.counts[1:].ravel() / one.counts[1].sum()].round(6).tolist()
            yield [
                self.dataset.names[one.row],
                *(
                    round(float(x), 6)
                    for x in (np.nanmean(ious), 1 - one.wrong_share, one.confidence)
                ),
                self.audit.group_names[one.row],
                one.fold,
                one.is_familiar,
                *(None if np.isnan(figure) else figure for figure in figures),
                one.row not in self.judge.clean_rows,
            ]

    def _tables(self) -> list[TextTable]:
        scores, classes = self._scores, self.judge.classes
        overall = [[FIGURES[name][0], with_interval(one)] for name, one in scores.overall.items()]
        each = [
            [name, *(with_interval(scores.per_class[key][index]) for key in PER_CLASS)]
            for index, name in enumerate(classes)
        ]
        by = [[value, with_interval(one.overall["mean_iou"])] for value, one in self._by.items()]
        return [
            TextTable("Scores", ["Figure", "% (95% interval)"], overall),
            TextTable("Classes", ["Class", *PER_CLASS.values()], each),
            *([TextTable(f"By {self.options.by}", ["Lowest first", "Mean IoU"], by)] if by else []),
            *(table for one in self._remarks for table in one.tables),
        ]

    def _charts(self) -> list[Chart]:
        counts = np.array([one.counts for one in self._clean])
        true, answered = (
            counts[:, part] / counts[:, 1].sum(axis=1, keepdims=True) for part in (1, 2)
        )
        shown = np.argsort(-true.mean(axis=0))[1 : 1 + _MOST_LISTED]
        most = min(1, 1.05 * max(true[:, shown].max(), answered[:, shown].max(), 0.01))
        dots = [
            Series(true[:, i], answered[:, i], self.judge.classes[i], self._tones[i], "dots")
            for i in shown
        ]
        cover = Chart(
            "Cover",
            Axis("True cover", (0, most), percent=True),
            Axis("Cover in the map", (0, most), percent=True),
            [Series([0, most], [0, most], colour="#999", style="guide"), *dots],
            "A dot for each picture and class, but for the commonest. On the line, it is right.",
        )
        rows = np.concatenate([[one.row] * one.checks.shape[1] for one in self._clean]).astype(int)
        return [cover, reliability_of(*self._checks, self.audit.groups[rows])]

    @cached_property
    def _tones(self) -> list[str]:
        return [f"#{tone.tobytes().hex()}" for tone in palette(self.judge.classes)]

    def html(self, *, pictures: bool) -> Markup:
        classes = self.judge.classes

        def panels(one: Shown) -> list[str]:
            maps = (tinted(one.pixels, values, classes) for values in (one.truth, one.answer))
            images = Image.fromarray(one.pixels), *maps
            return [data_address(encode(image)) for image in images] if pictures else []

        worst = [
            (self.dataset.names[one.judged.row], one.judged.wrong_share, panels(one))
            for one in self.judge.worst
        ]
        page = render(
            "pixel_scores.html",
            __package__,
            scores=self._scores,
            classes=classes,
            tones=self._tones,
            figures_told=FIGURES,
            per_class=PER_CLASS,
            confusion=self.judge.confusion if len(classes) <= _MOST_IN_MATRIX else None,
            worst=worst,
            charts=self._charts(),
            tables=self._tables()[2:],
        )
        return Markup(page)

    def export(self, folder: Path) -> None:
        write_exports(folder, self._tables(), self._charts())


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_LISTED]) + (", ..." if items[_MOST_LISTED:] else ".")
