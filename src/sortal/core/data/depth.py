"""Pictures with more than eight bits a sample: one scale for a set of them, and its bytes."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sortal.core.errors import UnreadableError

Scale: TypeAlias = tuple[float, float]
"""The values shown as black and white."""
Levels: TypeAlias = Mapping[str, Scale]
"""The scale for 'integer' and for 'float' pictures."""

_HOT_PIXEL_SHARE = 0.001
_ODD_PICTURE_SHARE = 0.1
_ODD_FROM_SPANS = 2
_HEADROOM = 1 / 8
_OVERSHOOT = 0.02
_MOST_CLIPPED_SHARE = 0.02
_USUAL_WHITES = (1.0, 255.0, 65535.0)
_FILLS = (0, -999, -9999, -10000, -99999, 9999, -32768, -32767, 32767, 65535, -(2**31), 2**32 - 1)
"""What is often written for no data, without a tag that says so."""


class Span(NamedTuple):
    """The values of one picture, apart from no-data and a few hot or dead pixels."""

    kind: str
    low: float
    high: float
    byte_white: float | None = None
    """Its white, where it is an 8-bit picture in a deeper type."""


def kind_of(values: np.ndarray) -> str:
    return "float" if values.dtype.kind == "f" else "integer"


def is_missing(values: np.ndarray, no_data: float | None) -> np.ndarray:
    missing: np.ndarray = ~np.isfinite(values)
    if no_data is not None:
        if values.dtype.kind == "f":  # The tag's text may round to just beyond the type's range.
            largest = float(np.finfo(values.dtype).max)
            no_data = values.dtype.type(np.clip(no_data, -largest, largest))
        missing |= values == no_data
    return missing


def known_values(colour: np.ndarray, alpha: np.ndarray | None, no_data: float | None) -> np.ndarray:
    """An even sample of the values that are neither no-data nor transparent."""
    for step in (max(1, math.isqrt(colour.size // 250_000)), 1):
        values = colour[::step, ::step]
        if alpha is not None and (is_shown := alpha[::step, ::step] != 0).any():
            values = values[is_shown]
        if (values := values[~is_missing(values, no_data)]).size:
            return values
    raise UnreadableError("holds no pixel values, only no-data")


def without_fill(values: np.ndarray) -> np.ndarray:
    """Drop a usual mark of no data, where it lies far from all the other values."""
    values = values.astype(float)
    is_fill = np.isin(values, _FILLS) | (abs(values) > 1e30)
    if is_fill.all() or not is_fill.any():
        return values
    low, high = _bulk(values[~is_fill])
    reach = _ODD_FROM_SPANS * (high - low) or np.inf
    is_far = (values < low - reach) | (values > high + reach) | (abs(values) > 1e30)
    return np.asarray(values[~(is_fill & is_far)])


def _bulk(values: np.ndarray) -> Scale:
    stray = min(math.ceil(_HOT_PIXEL_SHARE * values.size), values.size // 16)
    low, high = np.partition(values, [stray, -1 - stray])[[stray, -1 - stray]]
    return float(low), float(high)


def span_of(values: np.ndarray, kind: str) -> Span:
    low, high = _bulk(values)
    if low == high:  # The few pixels that differ are all that the picture shows.
        low, high = float(values.min()), float(values.max())
    return Span(kind, low, high, _byte_white(values))


def _byte_white(values: np.ndarray) -> float | None:
    if values.min() < 0 or ((values == 0) | (values == 1)).all():
        return None
    for white in _USUAL_WHITES:
        if values.max() <= white:
            levels = values * (255 / white)
            return white if abs(levels - np.rint(levels)).max() < 1e-3 else None
    return None


def fit_levels(spans: Sequence[Span], classes: Sequence[Hashable], ordinary: int = 0) -> Levels:
    """One scale for a set's deep pictures, which lie among `ordinary` 8-bit ones."""
    levels = {}
    for kind in sorted({span.kind for span in spans}):
        rows = [row for row, span in enumerate(spans) if span.kind == kind]
        levels[kind] = _fit([spans[r] for r in rows], [classes[r] for r in rows], ordinary)
    sizes = [max(map(abs, scale)) for scale in levels.values()]
    if len(levels) > 1 and max(sizes) < 16 * min(sizes):  # The same units, saved in two types.
        return dict.fromkeys(levels, _fit(spans, classes, ordinary))
    return levels


def _fit(spans: Sequence[Span], classes: Sequence[Hashable], ordinary: int) -> Scale:
    low, high = _without_odd_pictures(spans, classes)
    byte_white, alike = Counter(span.byte_white for span in spans).most_common(1)[0]
    are_bytes = byte_white and alike > len(spans) / 2 and low >= 0
    if are_bytes and byte_white and byte_white / 8 < high <= byte_white:
        return 0.0, byte_white
    for white in _USUAL_WHITES:
        if low >= -_OVERSHOOT * white and high <= (1 + _OVERSHOOT) * white < 2 * (high - low):
            return 0.0, white
    whole = Span(spans[0].kind, low, high)
    black, white = _usual_scale(whole) or power_of_two_scale(whole)
    if low == high or (ordinary >= len(spans) and high - low > (white - black) / 16):
        return black, white
    room = _HEADROOM * (high - low)
    return (max(low - room, 0.0) if low >= 0 else low - room), high + room


def _without_odd_pictures(spans: Sequence[Span], classes: Sequence[Hashable]) -> Scale:
    """A few pictures far from the rest would crush those. A class, however rare, is not odd."""
    sizes, by_class = Counter(classes), defaultdict(list)
    for span, name in zip(spans, classes, strict=True):
        by_class[name if sizes[name] > 2 else None].append(span)
    cores = []
    for alike in by_class.values():
        odd = min(math.ceil(_ODD_PICTURE_SHARE * len(alike)), (len(alike) - 1) // 2)
        lows, highs = sorted(one.low for one in alike), sorted(one.high for one in alike)
        cores.append((lows[odd], highs[-1 - odd]))
    low, high = min(core[0] for core in cores), max(core[1] for core in cores)
    reach = _ODD_FROM_SPANS * (high - low) or np.inf
    return (
        min(span.low for span in spans if span.low >= low - reach),
        max(span.high for span in spans if span.high <= high + reach),
    )


def scale_for(span: Span, levels: Levels) -> Scale | None:
    """The scale on which a model reads this picture; None where its units are anyone's guess."""
    stored = levels.get(span.kind) or next(iter(levels.values()), None)
    if stored and tuple(stored) not in ((0, 1), (0, 255)):
        return stored
    # The model learnt from ordinary pictures, in whichever type they came.
    if span.byte_white:
        return 0.0, span.byte_white
    return levels.get(span.kind) or _usual_scale(span)


def _usual_scale(span: Span) -> Scale | None:
    if span.kind == "float" and span.high <= 16:
        white = 1.0
    else:
        # Up to 4,095 it may be bright 12-bit data, or dark 16-bit data.
        white = 255.0 if span.high <= 4095 else 65535.0
    fits = span.low >= -_OVERSHOOT * white and span.high <= (1 + _HEADROOM) * white
    return (0.0, white) if fits else None


def power_of_two_scale(span: Span) -> Scale:
    """The narrowest that holds the picture."""

    def bound(value: float) -> float:
        if span.kind == "float" and value <= 16:  # Unit-range or standardised, not grey levels.
            return 2.0 ** math.ceil(math.log2(max(value, 1)))
        return 2.0 ** math.ceil(math.log2(max(value, 255) + 1)) - 1

    return (-bound(-span.low) if span.low < 0 else 0.0), bound(span.high)


def own_scale(values: np.ndarray) -> Scale:
    """For looking at a picture alone, and where a model of format 1 stores no scale."""
    low, high = np.quantile(values, [_HOT_PIXEL_SHARE, 1 - _HOT_PIXEL_SHARE], method="nearest")
    return power_of_two_scale(Span(kind_of(values), float(low), float(high)))


def is_beyond(values: np.ndarray, scale: Scale) -> bool:
    black, white = scale
    slack = _OVERSHOOT * (white - black)
    return bool(np.mean((values < black - slack) | (values > white + slack)) > _MOST_CLIPPED_SHARE)


def to_bytes(colour: np.ndarray, alpha: np.ndarray | None, scale: Scale) -> np.ndarray:
    black, white = scale
    scaled = colour.astype(np.result_type(colour.dtype, np.float32))
    scaled.clip(black, white, out=scaled)
    scaled -= black
    scaled *= 255 / (white - black)
    if alpha is not None:
        alpha = np.nan_to_num(alpha).astype(np.float32)
        opaque = next((top for top in (1, 255, 4095) if alpha.max() <= top), 65535)
        scaled = np.dstack([scaled, alpha * np.float32(255 / opaque)])
    return np.asarray(np.rint(scaled.clip(0, 255)), dtype=np.uint8)
