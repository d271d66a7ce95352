"""Finding heartbeats in an ECG, and describing each against its neighbours."""

from functools import cache

import numpy as np
import scipy  # Its parts load on first use.

BEFORE, AFTER = 0.30, 0.42
"""The seconds of a beat before and after its R peak."""
RHYTHM_COLUMNS = 9
"""The context's first columns are of timing, and the rest of shape."""


@cache
def _butterworth(low: float, high: float, rate: float) -> np.ndarray:
    high = min(high, 0.45 * rate)
    band, kind = ([low, high], "bandpass") if 0 < low < high else (high, "lowpass")
    return np.asarray(scipy.signal.butter(2, band, kind, fs=rate, output="sos"))


def band_pass(samples: np.ndarray, low: float, high: float, rate: float) -> np.ndarray:
    """A Butterworth filter, run forwards and backwards so that nothing shifts in time."""
    padding = min(samples.shape[-1] - 1, round(rate))
    return np.asarray(
        scipy.signal.sosfiltfilt(_butterworth(low, high, rate), samples, padlen=padding)
    )


def sample_at(samples: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Values (channels, *places.shape) at fractional sample numbers."""
    steps = np.arange(samples.shape[1])
    return np.array([np.interp(places, steps, channel) for channel in samples], dtype=np.float32)


def find_beats(lead: np.ndarray, rate: float) -> np.ndarray:
    """The samples at which QRS energy peaks well above its surroundings (after Elgendi 2013)."""
    energy = band_pass(lead, 7, 22, rate) ** 2
    near = scipy.ndimage.uniform_filter1d(energy, round(0.1 * rate) | 1)
    around = scipy.ndimage.uniform_filter1d(energy, round(0.6 * rate) | 1)
    # The usual height of a beat: the median, over some seconds, of each second's highest.
    second = round(1.5 * rate)
    highest = np.maximum.reduceat(near, np.arange(0, len(near), second))
    usual = scipy.ndimage.median_filter(highest, 9, mode="reflect").repeat(second)[: len(near)]
    peaks = scipy.signal.find_peaks(near, around + 0.04 * usual, distance=round(0.24 * rate))[0]
    # A much weaker peak soon after a beat is its T wave; just before one, its P wave.
    heights, close = near[peaks], np.diff(peaks) < 0.38 * rate
    is_wave = np.r_[False, close & (heights[1:] < 0.25 * heights[:-1])]
    is_wave |= np.r_[close & (heights[:-1] < 0.15 * heights[1:]), False]
    return np.asarray(peaks[~is_wave[: len(peaks)]])


def snap_to_peaks(lead: np.ndarray, beats: np.ndarray, rate: float) -> np.ndarray:
    """Move beats to their largest deflection, so that marked and found beats line up alike."""
    reach = round(0.06 * rate)
    places = (beats[:, None] + np.arange(-reach, reach + 1)).clip(0, len(lead) - 1)
    return np.asarray(places[np.arange(len(beats)), abs(lead[places]).argmax(axis=1)])


def describe_beats(shapes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (beats, leads, steps) and their times in seconds, the model's two inputs.

    Hearts differ more between people than beats do within one, so both are relative to the
    person's usual beat: the leads and their differences from it, in units of its height; and
    the context, which is R-R intervals against their neighbours and the size of the differences.
    """
    shapes = shapes - np.median(shapes, axis=2, keepdims=True)
    intervals = np.diff(times).clip(0.2, 3)
    before, after = np.r_[intervals[0], intervals], np.r_[intervals, intervals[-1]]
    # Ectopic beats come early, so the others show the usual shape even where ectopics abound.
    usual = np.median(shapes[before >= np.quantile(before, 0.4)], axis=0)
    height = np.ptp(usual, axis=1, keepdims=True) + 1e-6
    shapes, usual = shapes / height, usual / height
    return np.concatenate([shapes, shapes - usual], axis=1), np.column_stack(
        [*_rhythm(np.log(before), np.log(after)), *_departures(shapes[:, 0], usual[0])]
    ).astype(np.float32)


def _rhythm(before: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
    """From log intervals, so that differences are ratios."""
    local = scipy.ndimage.median_filter(before, 11, mode="reflect")
    overall = np.log(np.exp(before).mean())
    previous = np.r_[before[0], before[:-1]]
    # The median change stays low around a lone early beat, and is high in atrial fibrillation.
    unrest = scipy.ndimage.median_filter(abs(before - previous), 21, mode="reflect") + 0.02
    return [
        before - local,
        after - local,
        before - overall,
        after - overall,
        before - previous,
        after - before,
        before - np.quantile(before, 0.85),
        np.arcsinh((before - local) / unrest) / 10,
        np.log(unrest) / 5,
    ]


def _departures(shapes: np.ndarray, usual: np.ndarray) -> list[np.ndarray]:
    """How far the P wave, QRS complex and T wave are from the usual beat's."""
    seconds = np.linspace(-BEFORE, AFTER, len(usual))
    found = []
    for start, end in ((-0.28, -0.07), (-0.07, 0.09), (0.09, 0.4)):
        inside = (seconds >= start) & (seconds < end)
        own, other = (
            x[..., inside] - x[..., inside].mean(-1, keepdims=True) for x in (shapes, usual)
        )
        likeness = own @ other / (np.linalg.norm(own, axis=1) * np.linalg.norm(other) + 1e-6)
        gap = np.log((own - other).std(axis=1) + 0.005)
        found += [np.sqrt(1.0001 - likeness) / 2, (gap - np.median(gap)) / 5]
    slope = np.log(abs(np.diff(shapes)).max(axis=1) / (np.ptp(shapes, axis=1) + 1e-6) + 1e-3)
    return [*found, slope - np.median(slope)]
