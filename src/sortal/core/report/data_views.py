"""The tables and charts that describe the data."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from sortal.core.features.feature_set import FeatureSet
from sortal.core.features.neighbours import nearest_others
from sortal.core.features.previews import preview_pixels
from sortal.core.model.sound_pictures import RANGE_DB, mel_centres
from sortal.core.report.charts import Axis, Chart, Series, colour
from sortal.core.scoring.splits import sample_rows

MOST_CLASSES_SHOWN = 30
_SAMPLES_PER_CLASS = 6
_MOST_SHAPES = 12
_MOST_MAP_POINTS, _MOST_MAP_CLASSES = 800, 15
UNLABELLED = "(unlabelled)"


@dataclass(frozen=True)
class ClassRow:
    name: str
    rows: list[int]
    by_part: Counter[str]

    @property
    def samples(self) -> list[int]:
        return [self.rows[place] for place in sample_rows(len(self.rows), _SAMPLES_PER_CLASS)]


def class_rows(feature_set: FeatureSet) -> list[ClassRow]:
    dataset = feature_set.dataset
    members = defaultdict(list)
    for row, example in enumerate(dataset.examples):
        for label in example.labels or (UNLABELLED,):
            members[label].append(row)
    return [
        ClassRow(name, members[name], Counter(dataset.parts[members[name]].tolist()))
        for name in (*dataset.classes, UNLABELLED)
        if members[name]
    ]


def picture_charts(feature_set: FeatureSet) -> list[Chart]:
    sizes = Counter(zip(feature_set.fact("width"), feature_set.fact("height"), strict=True))
    commonest = ", ".join(f"{w} × {h} ({n:,})" for (w, h), n in sizes.most_common(3))
    points = np.array([size for size, _ in sizes.most_common(1000)])
    limits = (0, 1.1 * points.max())
    infos = [feature_set.infos[row] for row in sample_rows(len(feature_set.infos), 150)]
    pixels = np.array([preview_pixels(info.preview, 32, "RGB") for info in infos]).reshape(-1, 3)
    grey = (pixels * [0.299, 0.587, 0.114]).sum(axis=1).round().astype(int)
    channels = {"red": "#d62728", "green": "#2ca02c", "blue": "#1f77b4", "grey": "#333"}
    histograms = [
        Series(np.arange(2, 256, 4), np.bincount(values // 4, minlength=64) / len(values), *channel)
        for values, channel in zip([*pixels.T, grey], channels.items(), strict=True)
    ]
    return [
        Chart(
            "Picture sizes",
            Axis("Width in pixels", limits),
            Axis("Height in pixels", limits),
            [Series(points[:, 0], points[:, 1], style="dots")],
            f"Commonest: {commonest}.",
        ),
        Chart(
            "Histograms",
            Axis("Level", (0, 255)),
            Axis("Share of pixels", percent=True),
            histograms,
            f"Of each channel and of grey, over {len(infos):,} pictures.",
        ),
    ]


def feature_map(feature_set: FeatureSet, classes: list[ClassRow]) -> Chart | None:
    rows = sample_rows(len(feature_set.infos), _MOST_MAP_POINTS)
    if len(rows) < 10:
        return None
    places = _lay_out(feature_set.embeddings[rows])
    largest = sorted(classes, key=lambda one: -len(one.rows))[:_MOST_MAP_CLASSES]
    left = np.ones(len(rows), dtype=bool)
    series = []
    for index, one in enumerate(one for one in classes if one in largest):
        inside = left & np.isin(rows, one.rows)
        left &= ~inside
        series.append(
            Series(places[inside].real, places[inside].imag, one.name, colour(index), "dots")
        )
    if left.any():
        series.insert(0, Series(places[left].real, places[left].imag, "others", "#ccc", "dots"))
    caption = "Similar examples lie close together. Classes that mix here are hard to tell apart."
    return Chart("Map of the features", Axis(hidden=True), Axis(hidden=True), series, caption)


def _lay_out(embeddings: np.ndarray, steps: int = 120) -> np.ndarray:
    """Places as complex numbers: from the principal plane, neighbours attract and others repel."""
    size, random = len(embeddings), np.random.default_rng(0)
    centred = embeddings - embeddings.mean(axis=0)
    plane = random.standard_normal((size, 2), dtype=np.float32)
    for _ in range(8):
        plane = np.linalg.qr(centred @ (centred.T @ plane))[0]
    places = (plane[:, 0] + 1j * plane[:, 1]) * 4 / (plane.std() + 1e-6)
    places = places + random.normal(0, 0.05, size)
    neighbours = nearest_others(embeddings, 8)[0]
    for rate in np.linspace(0.5, 0.02, steps):
        toward = places[neighbours] - places[:, None]
        away = places[:, None] - places[random.integers(size, size=(size, 12))]
        gaps = abs(away) ** 2
        pull, push = toward / (1 + abs(toward) ** 2), away / ((0.1 + gaps) * (1 + gaps))
        places = places + rate * (pull.sum(axis=1) / 2 + push.sum(axis=1))
    return np.asarray(places)


def spectrum_chart(feature_set: FeatureSet, classes: list[ClassRow]) -> Chart:
    """Each class's typical spectrum, from the sounds' previews."""
    rate = getattr(feature_set.dataset.cutting, "rate", 1)
    pitches = rate / 1000 * mel_centres(rate, len(feature_set.infos[0].preview))[1:-1]
    series = []
    for index, one in enumerate(classes[:_MOST_SHAPES]):
        rows = [one.rows[place] for place in sample_rows(len(one.rows), 300)]
        peaks = np.median([feature_set.infos[row].preview.max(axis=1) for row in rows], axis=0)
        series.append(Series(pitches, RANGE_DB * (peaks[::-1] / 255 - 1), one.name, colour(index)))
    axes = Axis("Pitch in kHz", (0, pitches[-1])), Axis("Decibels", (-RANGE_DB, 0))
    caption = (
        "How loud each pitch usually gets, against a sound's loudest point. Sounds are shown as "
        "spectrograms: time runs to the right, pitch upwards, and louder is brighter."
    )
    return Chart("Typical spectra", *axes, series, caption)


def signal_charts(feature_set: FeatureSet, classes: list[ClassRow]) -> list[Chart]:
    """Each class's typical shape, on the first channel."""
    steps = np.linspace(0, np.median(feature_set.fact("length")) - 1, 200)
    charts = []
    for index, one in enumerate(classes[:_MOST_SHAPES]):
        signals = [
            feature_set.infos[one.rows[i]].preview[0] for i in sample_rows(len(one.rows), 300)
        ]
        stretched = [np.interp(steps, np.linspace(0, steps[-1], len(s)), s) for s in signals]
        low, middle, high = np.quantile(stretched, [0.1, 0.5, 0.9], axis=0)
        shape = Series(steps, middle, colour=colour(index), band=(low, high))
        caption = f"The median of {len(signals):,} signals; 80% of them lie in the band."
        axes = Axis("Sample", (0, steps[-1])), Axis("Value")
        charts.append(Chart(f"Typical shape: {one.name}", *axes, [shape], caption, (440, 220)))
    return charts
