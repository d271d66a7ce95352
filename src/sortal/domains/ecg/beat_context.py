"""Describing each beat against the person's normal beats, however few of them there are.

Hearts differ more between people than beats do within one, so nearly everything is relative.
Model files rely on these numbers: a change needs a new description in `BeatsSpec`.
"""

import numpy as np
import scipy  # Its parts load on first use.

from sortal.domains.ecg.beats import AFTER, BEFORE, band_pass, sample_at

_STEP = 0.01
_SECONDS = np.arange(-BEFORE, AFTER, _STEP)
_P_WAVE, _QRS, _T_WAVE = (-0.26, -0.07), (-0.08, 0.10), (0.10, 0.34)
_ALIKE = 8
"""How many of the most alike beats speak for a beat."""

Columns = list[np.ndarray]


def _centres(lead: np.ndarray, beats: np.ndarray, rate: float) -> np.ndarray:
    """The middle of each QRS complex's energy, in fractional samples.

    The largest deflection jumps between R and S where they are of a size, and this does not.
    """
    energy, reach = band_pass(lead, 5, 25, rate) ** 2, round(0.16 * rate)
    places = (beats[:, None] + np.arange(-reach, reach + 1)).clip(0, len(lead) - 1)
    around, found = energy[places] + 1e-20, beats.astype(float)
    for _ in range(4):
        weights = around * np.exp(-0.5 * ((places - found[:, None]) / (0.05 * rate)) ** 2)
        found = (weights * places).sum(axis=1) / weights.sum(axis=1)
    return found


def intervals_of(measures: np.ndarray) -> np.ndarray:
    """(beats, 2): the seconds since the last beat, and until the next."""
    return np.asarray(np.exp(measures[:, :2]))


def measure_beats(lead: np.ndarray, beats: np.ndarray, rate: float) -> np.ndarray:
    """(beats, measures) of rhythm and shape, for the beats near these samples of a few minutes."""
    places = _centres(lead, beats, rate)
    shapes = sample_at(lead[None], places[:, None] + _SECONDS * rate)[0]
    shapes -= np.median(shapes, axis=1, keepdims=True)
    intervals = np.log((np.diff(places) / rate).clip(0.2, 3))
    before, after = np.r_[intervals[0], intervals], np.r_[intervals, intervals[-1]]
    normal, is_narrow = _normal_beat(shapes, before)
    height = np.ptp(normal) + 1e-9
    shapes, normal = shapes / height, normal / height

    # The pause after a ventricular beat says nothing of the sinus node's own pace.
    paced = is_narrow & _shifted(is_narrow, -1)
    paced = paced if paced.mean() > 0.1 else is_narrow
    paces = np.quantile(before[paced], [0.1, 0.5, 0.75, 0.9, 0.97])
    steady = np.interp(np.arange(len(before)), np.flatnonzero(paced), before[paced])
    local = _running_median(steady, 15)
    earliness = np.column_stack([before - local, before - paces[3], after - before])
    columns = [
        before,
        after,
        *(before - pace for pace in paces),
        *_rhythm(before, after, steady, local),
        *_p_waves(shapes, before, is_narrow, paced & (before >= paces[2]), earliness),
        *_complexes(shapes, normal, is_narrow, earliness),
    ]
    return np.column_stack(columns).astype(np.float32)


def _normal_beat(shapes: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal beat, and which beats have its QRS complex. Ectopic beats mostly come early."""
    complexes = _wave(shapes, _QRS)
    late = before >= np.quantile(before, 0.5)
    middle = np.median(complexes[late], axis=0)
    gaps = _size(complexes - middle)
    usual = np.median(gaps[late])
    is_narrow = gaps <= max(2.5 * usual, 0.35 * float(_size(middle)))
    return np.median(shapes[late & (gaps <= usual)], axis=0), is_narrow


def _rhythm(
    before: np.ndarray, after: np.ndarray, steady: np.ndarray, local: np.ndarray
) -> Columns:
    """From log intervals, so that differences are ratios."""
    change = before - _shifted(before, -1)
    # The lower changes stay small around early beats and runs, but not in atrial fibrillation.
    changes = abs(steady - _shifted(steady, -1))
    repeats = np.min([abs(steady - _shifted(steady, -lag)) for lag in (2, 3)], axis=0)
    unrest = _running_median(changes, 21) + 0.01
    calm = scipy.ndimage.percentile_filter(changes, 30, 61, mode="reflect") + 0.01
    found = [
        *(np.arcsinh(8 * one) for one in (change, after - before, before - local, after - local)),
        *(np.arcsinh(8 * (before - _shifted(before, lag))) for lag in (-3, -2, 2, 3)),
        np.arcsinh((before - local) / unrest),
        np.arcsinh(change / calm),
        np.log(unrest),
        np.log(calm),
        np.log(_running_median(repeats, 41) + 0.01),
        before - _running_median(steady, 61),
    ]
    # A run starts and ends with a jump, where the sinus node changes its pace by degrees.
    for side in (-1, 1):
        others = np.array([_shifted(steady, side * lag) for lag in range(1, 49)])
        jumps = np.maximum.accumulate(np.diff(others, axis=0, prepend=steady[None]))
        longest = np.maximum.accumulate(others)
        found += [before - longest[reach - 1] for reach in (4, 12, 48)]
        found += [np.minimum(jumps[reach - 1], longest[reach - 1] - before) for reach in (12, 48)]
    return found


def _p_waves(
    shapes: np.ndarray,
    before: np.ndarray,
    is_narrow: np.ndarray,
    is_slow: np.ndarray,
    earliness: np.ndarray,
) -> Columns:
    """Against the commonest P wave, and that of the slow beats, which the sinus node starts."""
    smooth = scipy.ndimage.gaussian_filter1d(shapes, 1)
    waves = _wave(smooth, _P_WAVE)
    ramp = np.linspace(-1, 1, waves.shape[1])
    waves = waves - np.outer(waves @ ramp / (ramp @ ramp), ramp)
    # Noise hides one P wave, but not the mean of several that came equally early.
    peers = _nearest(abs(before - before[:, None]) + 10 * ~is_narrow)
    shared = waves[peers].mean(axis=1)
    found = []
    for chosen in (is_narrow, is_slow):
        model = np.median(waves[chosen], axis=0)
        gaps = np.log(_size(waves - model) + 0.002)
        noise, likeness = np.median(gaps[chosen]), _likeness(waves, model)
        found += [
            gaps - noise,
            likeness,
            np.log(_size(waves) + 0.002) - np.log(_size(model) + 0.002),
            np.log(_size(shared - model) + 0.002) - noise,
            _likeness(shared, model),
            np.full(len(waves), np.log(_size(model) + 0.002) - noise),
            *(_shifted(likeness, lag) for lag in (-1, 1)),
            _running_median(likeness, 7),
        ]
    as_last = _likeness(waves, _shifted(waves, -1))
    alike = _nearest(_distances(waves))
    return [
        *found,
        as_last,
        _shifted(as_last, 1),
        _running_median(as_last, 31),
        _running_median(_likeness(waves, shared), 31),
        *earliness[alike].mean(axis=1).T,
    ]


def _complexes(
    shapes: np.ndarray, normal: np.ndarray, is_narrow: np.ndarray, earliness: np.ndarray
) -> Columns:
    """How far the QRS complex and the T wave are from normal, and what their like do."""
    found = []
    for span in (_T_WAVE, _QRS):
        waves, model = _wave(shapes, span), _wave(normal, span)
        gaps = np.log(_size(waves - model) + 0.005)
        unlike = np.log(1.002 - _likeness(waves, model))
        found += [gaps, gaps - np.median(gaps[is_narrow]), gaps - _running_median(gaps, 15), unlike]
        found.append(np.log(_size(waves) + 0.005) - np.log(_size(model) + 0.005))
    found += [_shifted(unlike, -1), _shifted(unlike, 1)]
    for width in _widths(shapes):
        found += [width, width - np.median(width[is_narrow])]
    distances = _distances(_wave(shapes, (_QRS[0], _T_WAVE[1])))
    alike = _nearest(distances)
    nearest = np.log(np.take_along_axis(distances, alike, axis=1)[:, :3].max(axis=1) + 1e-5) / 2
    return [
        *found,
        *earliness[alike].mean(axis=1).T,
        unlike[alike].mean(axis=1),
        nearest - gaps,
        nearest - np.median(nearest),
        _running_median(nearest, 7) - np.median(nearest),
    ]


def _widths(shapes: np.ndarray) -> Columns:
    """Two log measures of a complex's seconds: its size over its slopes', and their spread."""
    waves = _wave(shapes, (-0.12, 0.14))
    slopes = np.diff(waves) ** 2 + 1e-12
    seconds = _STEP * np.arange(slopes.shape[1])
    shares = slopes / slopes.sum(axis=1, keepdims=True)
    spread = np.sqrt((shares @ seconds**2 - (shares @ seconds) ** 2).clip(1e-6))
    return [np.log(_STEP * (_size(waves) + 1e-6) / np.sqrt(slopes.mean(axis=1))), np.log(spread)]


def _wave(shapes: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    part = shapes[..., slice(*_SECONDS.searchsorted(np.add(span, -1e-6)))]
    return np.asarray(part - part.mean(axis=-1, keepdims=True))


def _size(waves: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt((waves**2).mean(axis=-1)))


def _likeness(waves: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.asarray((waves * others).mean(axis=-1) / (_size(waves) * _size(others) + 1e-9))


def _distances(waves: np.ndarray) -> np.ndarray:
    return np.asarray(scipy.spatial.distance.cdist(waves, waves, "sqeuclidean") / waves.shape[1])


def _nearest(distances: np.ndarray) -> np.ndarray:
    """For each beat, the nearest ones in order."""
    count = min(_ALIKE, len(distances))
    some = distances.argpartition(count - 1, axis=1)[:, :count]
    return np.take_along_axis(some, np.take_along_axis(distances, some, 1).argsort(axis=1), 1)


def _shifted(values: np.ndarray, lag: int) -> np.ndarray:
    return np.asarray(values.take(np.arange(len(values)) + lag, axis=0, mode="clip"))


def _running_median(values: np.ndarray, beats: int) -> np.ndarray:
    return np.asarray(scipy.ndimage.median_filter(values, beats, mode="reflect"))
