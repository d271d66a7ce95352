"""A recording's answers, drawn over its signal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from sortal.core.data.dataset import LABEL_SEPARATOR, Example
from sortal.core.data.recordings.windowing import clock
from sortal.core.data.sources import Signal
from sortal.core.report.charts import colour
from sortal.core.runs.records import RunRecord

MOST_RECORDINGS = 6
_LEFT, _COLUMNS, _RIGHT = 84, 880, 36
_STRIP, _LANE, _MOST_LANES = 18, 44, 4
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14_400, 43_200, 86_400)

_FRAME = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="{}" '
    'font-family="sans-serif" font-size="12" fill="#444">{}</svg>'
)
_TEXT = Markup('<text x="{:.0f}" y="{}" text-anchor="{}">{}</text>')
_BOX = Markup(
    '<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}" opacity="{}" '
    'shape-rendering="crispEdges"><title>{}</title></rect>'
)
_LINE = Markup('<path d="{}" fill="none" stroke="#1c2430" stroke-width=".7"/>')


class Moment(NamedTuple):
    """A window, and the label that it was given; '' for none."""

    window: Example
    answer: str

    @property
    def span(self) -> tuple[float, float]:
        return self.window.place.time or 0, self.window.place.end or 0


@dataclass(frozen=True)
class Timeline:
    name: str
    moments: Sequence[Moment]
    classes: Sequence[str]
    counts_steps: bool = False

    @property
    def legend(self) -> dict[str, str]:
        """The colour of each label in the drawing."""
        found = {name for one in self.moments for name in (one.answer, _truth(one))} - {""}
        names = [*self.classes, *sorted(found - set(self.classes))]
        return {name: colour(index) for index, name in enumerate(names) if name in found}

    def svg(self, *, signal: bool = True) -> Markup:
        strips = {"Answer": [one.answer for one in self.moments]}
        if any(truths := list(map(_truth, self.moments))):
            strips = {"Labelled": truths, **strips}
        parts, top = [], 2
        for title, labels in strips.items():
            parts.append(_TEXT.format(_LEFT - 6, top + 13, "end", title))
            parts += self._boxes(labels, top, _STRIP - 2, 1)
            top += _STRIP
        if signal and (lanes := list(self._lanes())):
            parts += self._boxes(strips["Answer"], top, _LANE * len(lanes), 0.2)
            for name, lows, highs in lanes:
                parts.append(_TEXT.format(_LEFT - 6, top + _LANE // 2 + 4, "end", name[:12]))
                parts.append(_LINE.format(_envelope(lows, highs, top)))
                top += _LANE
        for time, text in self._ticks():
            parts.append(_LINE.format(f"M{self._x(time):.1f} {top}v4"))
            parts.append(_TEXT.format(self._x(time), top + 16, "middle", text))
        about = f"Timeline of {self.name}"
        return _FRAME.format(_LEFT + _COLUMNS + _RIGHT, top + 22, about, Markup("").join(parts))

    def _x(self, time: float) -> float:
        start, stop = self.moments[0].span[0], self.moments[-1].span[1]
        return _LEFT + _COLUMNS * (time - start) / (stop - start)

    def _boxes(self, labels: list[str], top: int, height: int, opacity: float) -> Iterator[Markup]:
        """Each column of the drawing has the label of the window at its middle."""
        starts, stops = (np.array([self._x(m.span[end]) for m in self.moments]) for end in (0, 1))
        middles = _LEFT + np.arange(_COLUMNS) + 0.5
        found = (starts.searchsorted(middles, "right") - 1).tolist()
        shown = [labels[at] if x <= stops[at] else "" for at, x in zip(found, middles, strict=True)]
        left, legend = _LEFT, self.legend
        for label, run in groupby(shown):
            width = len(list(run))
            if label:
                yield _BOX.format(left, top, width, height, legend[label], opacity, label)
            left += width

    def _lanes(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each channel's lowest and highest value in each column, so that no peak is lost."""
        signals = [
            (m, m.window.source) for m in self.moments if isinstance(m.window.source, Signal)
        ]
        if not signals:
            return
        first = signals[0][1]
        lows, highs = np.full((2, min(len(first.samples), _MOST_LANES), _COLUMNS), np.nan)
        for moment, signal in signals:
            left, right = (self._x(time) - _LEFT for time in moment.span)
            columns = np.arange(int(left), min(_COLUMNS, max(int(left) + 1, round(right))))
            samples = signal.samples[: len(lows)]
            starts = np.arange(len(columns)) * samples.shape[1] // max(1, len(columns))
            lows[:, columns] = np.fmin(lows[:, columns], np.minimum.reduceat(samples, starts, 1))
            highs[:, columns] = np.fmax(highs[:, columns], np.maximum.reduceat(samples, starts, 1))
        for at in range(len(lows)):
            yield first.channels[at] if first.channels else f"channel {at + 1}", lows[at], highs[at]

    def _ticks(self) -> Iterator[tuple[float, str]]:
        start, stop = self.moments[0].span[0], self.moments[-1].span[1]
        least = (stop - start) / 8
        rounds = (m * 10.0 ** np.floor(np.log10(least)) for m in (1, 2, 5, 10))
        is_clock = not self.counts_steps and 1 <= least <= _TICK_SECONDS[-1]
        step = next(one for one in (_TICK_SECONDS if is_clock else rounds) if one >= least)
        for time in (np.arange(np.ceil(start / step), stop // step + 1) * step).tolist():
            plain = f"step {time:,.0f}" if self.counts_steps else f"{time:,.8g} s"
            yield time, clock(time, 1) if is_clock else plain


def _truth(moment: Moment) -> str:
    return LABEL_SEPARATOR.join(moment.window.labels)


def _envelope(lows: np.ndarray, highs: np.ndarray, top: int) -> str:
    low, high = np.nanmin(lows), np.nanmax(highs)
    depths = top + 3 + (_LANE - 6) * (high - np.array([lows, highs])) / (high - low or 1)
    path, pen = [], "M"
    for column, (bottom, peak) in enumerate(depths.T.tolist()):
        if np.isnan(bottom):
            pen = "M"
        else:
            path.append(f"{pen}{_LEFT + column} {bottom:.0f}V{peak:.0f}")
            pen = "L"
    return "".join(path)


def outlined(window: Example) -> Example:
    """With only the extremes that a drawing needs, as an hour of sound would fill memory."""
    if not isinstance(signal := window.source, Signal) or signal.samples.shape[1] <= 2 * _COLUMNS:
        return window
    starts = np.arange(_COLUMNS) * signal.samples.shape[1] // _COLUMNS
    ends = [end.reduceat(signal.samples, starts, 1) for end in (np.minimum, np.maximum)]
    samples = np.stack(ends, axis=2).reshape(len(signal.samples), -1)
    return replace(window, source=replace(signal, samples=samples))


def counts_steps(cutting: object) -> bool:
    return getattr(cutting, "rate", None) is None


def run_timelines(record: RunRecord) -> list[Timeline]:
    """Of a few scored recordings, spread evenly from the worst to the best."""
    dataset, scored = record.feature_set.dataset, record.scored
    if scored is None or dataset.examples[scored.rows[0]].place.end is None:
        return []
    answers = dict(zip(scored.rows.tolist(), map(scored.label, scored.answers.chosen), strict=True))
    by_file = defaultdict(list)
    for row, one in enumerate(dataset.examples):
        by_file[one.name.rpartition("@")[0]].append(Moment(one, answers.get(row, "")))
    accuracy = {
        name: float(np.mean(right))
        for name, moments in by_file.items()
        if (right := [one.answer == _truth(one) for one in moments if one.answer])
    }
    ranked = sorted(accuracy, key=accuracy.__getitem__)
    shown = np.linspace(0, len(ranked) - 1, min(len(ranked), MOST_RECORDINGS)).round().astype(int)
    return [
        Timeline(
            f"{ranked[at]}: {accuracy[ranked[at]]:.0%} right",
            by_file[ranked[at]],
            scored.classes,
            counts_steps(dataset.cutting),
        )
        for at in shown
    ]
