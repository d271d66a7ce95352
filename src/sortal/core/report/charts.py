"""Small SVG charts. A plotting library would take longer to import than a report takes to write."""

import colorsys
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from markupsafe import Markup

_PALETTE = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #6b4c9a #7f7f7f #8c564b #a6a600".split()
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 16, 10, 40
_MOST_POINTS = 400


def colour(index: int) -> str:
    if index < len(_PALETTE):
        return _PALETTE[index]
    shades = colorsys.hls_to_rgb(index * 0.382 % 1, 0.3 + 0.15 * (index % 3), 0.75)
    return "#" + "".join(f"{round(255 * shade):02x}" for shade in shades)


@dataclass(frozen=True)
class Series:
    x: Any
    y: Any
    name: str = ""
    colour: str = _PALETTE[0]
    style: Literal["line", "marked", "dots", "guide"] = "line"
    band: tuple[Any, Any] | None = None


@dataclass(frozen=True)
class Axis:
    title: str = ""
    limits: tuple[float, float] | None = None
    percent: bool = False
    log: bool = False
    hidden: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    caption: str = ""
    size: tuple[int, int] = (440, 300)

    def svg(self, *, legend: bool = False) -> Markup:
        """`legend` draws the names into the picture, for a chart that leaves its page."""
        width, height = self.size
        edges = [edge for one in self.series for edge in (one.y, *(one.band or ()))]
        across, x_ticks = _scale(self.x, [one.x for one in self.series], _LEFT, width - _RIGHT)
        down, y_ticks = _scale(self.y, edges, height - _BOTTOM, _TOP)
        parts = []
        for place, text in x_ticks:
            parts.append(_GRID.format(f"M{place:.1f} {_TOP}V{height - _BOTTOM}"))
            parts.append(_TEXT.format(f"{place:.1f}", height - _BOTTOM + 15, "middle", text))
        for place, text in y_ticks:
            parts.append(_GRID.format(f"M{_LEFT} {place:.1f}H{width - _RIGHT}"))
            parts.append(_TEXT.format(_LEFT - 6, f"{place + 4:.1f}", "end", text))
        parts.append(
            _TEXT.format((_LEFT + width - _RIGHT) // 2, height - 6, "middle", self.x.title)
        )
        middle = (height - _BOTTOM + _TOP) // 2
        parts.append(_TURNED.format(_TEXT.format(-middle, 12, "middle", self.y.title)))
        parts += [_draw(one, across, down) for one in self.series]
        for one in (one for one in self.series if legend and one.name):
            height += 16
            parts.append(_KEY.format(height - 12, one.colour))
            parts.append(_TEXT.format(_LEFT + 16, height - 3, "start", one.name))
        return _FRAME.format(width, height, self.title, Markup("").join(parts))


_FRAME = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="{}" '
    'font-family="sans-serif" font-size="11.5" fill="#444">{}</svg>'
)
_GRID = Markup('<path d="{}" stroke="#e6e6e6"/>')
_TEXT = Markup('<text x="{}" y="{}" text-anchor="{}">{}</text>')
_TURNED = Markup('<g transform="rotate(-90)">{}</g>')
_KEY = Markup(f'<rect x="{_LEFT}" y="{{}}" width="10" height="10" fill="{{}}"/>')
_STROKE = Markup(
    '<path d="{}" fill="none" stroke="{}" stroke-width="{}" stroke-linecap="round" '
    'stroke-linejoin="round" stroke-dasharray="{}" opacity=".85"><title>{}</title></path>'
)
_BAND = Markup('<path d="{}Z" fill="{}" opacity=".15"/>')

_Placing = Callable[[Any], np.ndarray]


def _draw(series: Series, across: _Placing, down: _Placing) -> Markup:
    def points(x: Any, y: Any, most: int = _MOST_POINTS) -> list[str]:
        pairs = np.column_stack([across(x), down(y)])
        pairs = pairs[np.linspace(0, len(pairs) - 1, min(most, len(pairs))).round().astype(int)]
        return [f"{a:.1f} {b:.1f}" for a, b in pairs.tolist() if math.isfinite(b)]

    drawn = Markup("")
    if series.band is not None:
        outline = points(series.x, series.band[0]) + points(series.x, series.band[1])[::-1]
        drawn += _BAND.format("M" + "L".join(outline), series.colour)
    if series.style != "dots":
        path = "M" + "L".join(points(series.x, series.y))
        width, dashes = (1, "4 4") if series.style == "guide" else (1.8, "none")
        drawn += _STROKE.format(path, series.colour, width, dashes, series.name)
    if series.style in ("dots", "marked"):
        path = "".join(f"M{point}h0" for point in points(series.x, series.y, 5000))
        width = 4.5 if series.style == "dots" else 7
        drawn += _STROKE.format(path, series.colour, width, "none", series.name)
    return drawn


def _scale(
    axis: Axis, values: list[Any], start: float, end: float
) -> tuple[_Placing, list[tuple[float, str]]]:
    """How values map to the page, and the ticks."""
    warp: Any = np.log10 if axis.log else np.asarray
    if axis.limits is None:
        warped = warp(np.concatenate(values, dtype=float))
        low, high = np.nanmin(warped), np.nanmax(warped)
        margin = 0.05 * (high - low) or 0.05 * max(abs(high), 1)
        low, high = low - margin, high + margin
        if axis.percent:
            low, high = max(low, 0), min(high, 1)
    else:
        low, high = warp(axis.limits)

    def place(value: Any) -> np.ndarray:
        return np.asarray(start + ((warp(value) - low) / (high - low)).clip(0, 1) * (end - start))

    if axis.log:
        powers = 10.0 ** np.arange(math.floor(low), math.ceil(high) + 1)
        ticks = np.outer(powers, [1, 2, 5] if high - low < 2.5 else [1]).ravel()
    else:
        power = 10 ** math.floor(math.log10((high - low) / 6))
        step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= 6)
        ticks = np.arange(math.ceil(low / step), math.floor(high / step + 1e-9) + 1) * step
    shown = [] if axis.hidden else [t for t in ticks if low - 1e-9 <= warp(t) <= high + 1e-9]
    return place, [
        (float(place(tick)), f"{100 * tick:.4g}%" if axis.percent else f"{tick:,.6g}")
        for tick in shown
    ]


def waveform(samples: np.ndarray) -> Markup:
    """A bare drawing of (channels, steps), each channel in a strip of its own."""
    strokes = []
    for index, channel in enumerate(samples):
        if len(channel) > 200:  # Each column's extremes, so that no peak is lost.
            starts = np.linspace(0, len(channel), 100, endpoint=False).astype(int)
            channel = np.ravel(
                [np.minimum.reduceat(channel, starts), np.maximum.reduceat(channel, starts)], "F"
            )
        depth = 0.1 + 0.8 * (channel.max() - channel) / (np.ptp(channel) or 1)
        points = zip(
            np.linspace(4, 196, len(channel)), (index + depth) * 200 / len(samples), strict=True
        )
        path = "M" + "L".join(f"{x:.0f} {y:.0f}" for x, y in points)
        strokes.append(_STROKE.format(path, colour(index), 2, "none", ""))
    return _FRAME.format(200, 200, "waveform", Markup("").join(strokes))
