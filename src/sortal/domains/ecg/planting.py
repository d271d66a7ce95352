"""Made-up rhythms to learn from, built of real beats.

Few people in a training set have supraventricular beats, and fewer have them in runs or as most
of their beats. So normal beats are laid out anew: some come early with another P wave, and some
give way to another person's ventricular beats. Pauses, a swaying pace and atrial fibrillation
are made up too, as the normal beats that are most easily taken for early ones.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from sortal.domains.ecg.beat_context import measure_beats
from sortal.domains.ecg.beats import AFTER, BEFORE

STRETCH_BEATS = 200
_SHORTEST = 0.3

Random = np.random.Generator


@dataclass(frozen=True)
class Beats:
    """Some of one person's beats, in order."""

    shapes: np.ndarray
    """(beats, steps)"""
    intervals: np.ndarray
    """(beats, 2): the seconds before and after each."""

    def alone(self, places: np.ndarray, widening: float) -> np.ndarray:
        """These beats without their neighbours' waves, and starting and ending at zero."""
        shapes, seconds = self.shapes[places], _seconds(self.shapes.shape[1])
        before, after = self.intervals[places].T[..., None]
        start, end = -np.minimum(BEFORE, 0.4 * before), np.minimum(AFTER, 0.65 * after)
        level = np.median(shapes[..., (seconds > -0.26) & (seconds < -0.05)], 1, keepdims=True)
        fading = ((seconds - start) / 0.04).clip(0, 1) * ((end - seconds) / 0.08).clip(0, 1)
        return np.asarray((shapes - level) * fading @ _warp(seconds, seconds / widening))


def made_up_stretch(
    normal: Beats, ventricular: Beats | None, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """The measures and classes of a few minutes of beats."""
    places = (random.integers(len(normal.shapes)) + np.arange(STRETCH_BEATS)) % len(normal.shapes)
    shapes = normal.alone(places, _between(0.85, 1.25, random))
    seconds = _seconds(shapes.shape[1])
    usual = np.median(shapes, axis=0)
    # Another lead shows the same waves in other sizes.
    p_wave = usual * ((-0.06 - seconds) / 0.03).clip(0, 1)
    shapes += random.uniform(-0.9, 0.8) * usual * ((seconds - 0.08) / 0.06).clip(0, 1)
    shapes -= p_wave
    p_wave *= _between(0.4, 1.6, random)

    intervals = _sinus_intervals(normal.intervals[places, 0], random)
    classes, atrial = np.full(STRETCH_BEATS, "N"), np.tile(p_wave, (STRETCH_BEATS, 1))
    rhythm = random.choice(["early", "fibrillation", "pauses", "sinus"], p=[0.55, 0.27, 0.08, 0.1])
    if rhythm == "early":
        # Where early beats are the rule, it is the normal ones that come singly or in short runs.
        early = _runs(random, 0.7, 80) if random.random() < 0.65 else ~_runs(random, 0.5, 3)
        classes[early] = "S"
        intervals = _with_early(intervals, early, random)
        foci = np.array([_other_p_wave(p_wave, random) for _ in range(random.integers(1, 4))])
        atrial[early] = random.choice(foci, early.sum())
    elif rhythm == "fibrillation":
        span = slice(None) if random.random() < 0.6 else slice(random.integers(40, 160), None)
        intervals[span] = _fibrillating_intervals(random)[span]
        atrial[span] = _fibrillation_waves(atrial.shape, random)[span]
    elif rhythm == "pauses":
        intervals[_runs(random, 0.1, 40)] *= random.uniform(1.5, 2.1)
    shapes = _hurried(shapes, intervals, random) + atrial

    if ventricular is not None and random.random() < 0.5:
        wide = _runs(random, 0.5, 2)
        first = random.integers(len(ventricular.shapes))
        chosen = (first + np.arange(wide.sum())) % len(ventricular.shapes)
        size = _between(0.5, 1.4, random) * random.choice([-1, 1])
        lent = size * ventricular.alone(chosen, _between(0.8, 1.15, random))
        shapes[wide] = lent if random.random() < 0.65 else _widened(usual, random)
        classes[wide], gained = "V", intervals * wide * random.uniform(0.05, 0.45)
        # A full pause follows, or a part of one; or the beat fits in between two normal ones.
        pause = np.roll(gained, 1) * random.uniform(0.3, 1)
        fits_in = random.random(STRETCH_BEATS) < random.uniform(-1, 1)
        pause = np.where(fits_in, -intervals * random.uniform(0.15, 0.5), pause)
        intervals += pause * (np.roll(wide, 1) & ~wide) - gained
    return _measured(shapes, intervals.clip(_SHORTEST), random), classes


def _sinus_intervals(own: np.ndarray, random: Random) -> np.ndarray:
    """The person's own changes of pace, around another pace, swaying with the breath."""
    local = scipy.ndimage.median_filter(own, 9)
    pace = np.where(abs(own / local - 1) < 0.08, own, local) / np.median(own)
    phase = np.cumsum(random.uniform(0.5, 1.5, len(own))) * 2 * np.pi / random.uniform(4, 12)
    sway = _between(0.005, 0.15, random) * np.sin(phase)
    return np.asarray(pace * np.exp(sway) * _between(0.55, 1.6, random))


def _fibrillating_intervals(random: Random) -> np.ndarray:
    """A shortest interval, which drifts, and then a wait of any length."""
    order = random.uniform(1.5, 6)
    waits = random.gamma(order, _between(0.12, 0.55, random) / order, STRETCH_BEATS)
    drift = scipy.ndimage.gaussian_filter1d(random.normal(size=STRETCH_BEATS), 5)
    return np.asarray((random.uniform(0.27, 0.55) + waits) * np.exp(random.uniform(0, 0.6) * drift))


def _fibrillation_waves(shape: tuple[int, ...], random: Random) -> np.ndarray:
    cycles = random.normal(random.uniform(4, 7), 0.6, (shape[0], 1)) * _seconds(shape[1])
    waves = np.sin(2 * np.pi * (cycles + random.random((shape[0], 1))))
    return np.asarray(waves * _between(0.003, 0.06, random) * np.hanning(shape[1]))


def _hurried(shapes: np.ndarray, intervals: np.ndarray, random: Random) -> np.ndarray:
    """The earlier a beat comes, the more its own shape changes, whatever started it."""
    seconds = _seconds(shapes.shape[1])
    haste = (1 - intervals / np.quantile(intervals, 0.9)).clip(0)[:, None]
    ripples = scipy.ndimage.gaussian_filter1d(random.normal(size=len(seconds)), len(seconds) / 48)
    change = ripples * np.exp(-0.5 * ((seconds - 0.02) / 0.04) ** 2) * _between(0.05, 0.6, random)
    change = change + random.normal(0, 0.3) * np.median(shapes, axis=0)
    return np.asarray(shapes + haste * random.uniform(0.3, 1.5, haste.shape) * change)


def _widened(usual: np.ndarray, random: Random) -> np.ndarray:
    """A ventricular beat that this lead shows much like a normal one: wider, its T wave opposed."""
    seconds = _seconds(len(usual))
    alone = usual * ((0.1 - abs(seconds - 0.01)) / 0.03).clip(0, 1)
    wide = alone @ _warp(seconds, seconds / random.uniform(1.25, 2)) * _between(0.7, 1.6, random)
    t_wave = np.exp(-0.5 * ((seconds - random.uniform(0.14, 0.26)) / 0.06) ** 2)
    return np.asarray(wide - random.uniform(0.1, 0.4) * wide[abs(wide).argmax()] * t_wave)


def _runs(random: Random, most_often: float, longest: float) -> np.ndarray:
    """Marks beats that come singly or in runs, seldom or most of the time."""
    chance = _between(0.02, most_often, random)
    length = 1 if random.random() < 0.4 else _between(1, longest, random)
    lengths = random.geometric([chance, 1 / length], (STRETCH_BEATS, 2)).ravel()
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)[:STRETCH_BEATS]


def _with_early(intervals: np.ndarray, early: np.ndarray, random: Random) -> np.ndarray:
    """An early beat resets the sinus node, and a run may leave it slow to start again."""
    in_run = early & np.roll(early, 1)
    coupling = random.uniform(0.4, 0.88) * np.where(in_run, random.uniform(0.8, 1.05), 1)
    coupling *= np.exp(random.normal(0, _between(0.015, 0.12, random), len(early)))
    pause = 1 + _between(0.03, 1, random) * random.uniform(0.3, 1.3, len(early))
    ratios = np.where(early, coupling.clip(max=0.88), np.where(np.roll(early, 1), pause, 1))
    return np.asarray(intervals * ratios)


def _other_p_wave(p_wave: np.ndarray, random: Random) -> np.ndarray:
    """One that starts elsewhere in the atria has another size, shape and lead on the QRS."""
    seconds = _seconds(len(p_wave))
    moved = p_wave @ _warp(seconds, seconds - random.normal(0.005, 0.02))
    bump = np.exp(-0.5 * ((seconds - random.uniform(-0.22, -0.1)) / 0.02) ** 2)
    size = random.normal(0, 0.5) * abs(p_wave).max()
    return np.asarray(random.uniform(-0.7, 1.3) * moved + size * bump)


def _measured(shapes: np.ndarray, intervals: np.ndarray, random: Random) -> np.ndarray:
    """The beats are added up to a noisy lead, so that close ones overlap as in a real one."""
    rate = shapes.shape[1] / (BEFORE + AFTER)
    starts = np.rint(np.cumsum(intervals) * rate).astype(int)
    lead = np.bincount((starts[:, None] + np.arange(shapes.shape[1])).ravel(), shapes.ravel())
    for seconds, most in ((0.008, 0.03), (0.12, 0.1)):
        noise = scipy.ndimage.gaussian_filter1d(random.normal(size=len(lead)), seconds * rate)
        # Noise comes in bursts, as the person moves.
        knots = np.arange(0, len(lead), 3 * rate)
        loudness = np.exp(random.normal(0, random.uniform(0, 1.2), len(knots))).clip(max=8)
        noise *= np.interp(np.arange(len(lead)), knots, loudness) / noise.std()
        lead += noise * _between(most / 15, most, random)
    return measure_beats(lead, starts + round(BEFORE * rate), rate)


def _seconds(steps: int) -> np.ndarray:
    """The time of each step of a beat, from its peak."""
    return np.linspace(-BEFORE, AFTER, steps, endpoint=False)


def _warp(seconds: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The matrix that takes values at `seconds` to values at `wanted`."""
    return np.asarray((1 - abs(seconds[:, None] - wanted) / (seconds[1] - seconds[0])).clip(0))


def _between(low: float, high: float, random: Random) -> float:
    """Even on a scale of ratios."""
    return float(low * (high / low) ** random.random())
