"""Spectrograms for people to look at, and for the audit to compare."""

import numpy as np
from PIL import Image, ImageOps

RANGE_DB = 80.0
"""How far below a clip's loudest point anything is kept."""
_HIGHEST_HZ, _HIGHEST_AUDIO_RATE = 16_000, 96_000
"""MP3 drops what is higher. Only those who want ultrasound record faster."""


def mel_centres(rate: float, bands: int) -> np.ndarray:
    """In cycles a sample, with one more at each end."""
    highest = min(rate / 2, _HIGHEST_HZ) if rate <= _HIGHEST_AUDIO_RATE else rate / 2
    knee = max(700, highest / 24)
    return (np.geomspace(knee, knee + highest, bands + 2) - knee) / rate


def triangles(centres: np.ndarray, size: int) -> np.ndarray:
    """Weights (bands, size) that average around each inner centre; none falls between two."""
    widths = np.maximum((centres[2:] - centres[:-2]) / 2, 1)[:, None]
    weights = np.maximum(1 - abs(np.arange(size) - centres[1:-1, None]) / widths, 0)
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-6), np.float32)


def sound_picture(samples: np.ndarray, rate: float, hop: int, bands: int) -> np.ndarray:
    """Bytes (bands, frames), with high pitch on top, and 255 at the loudest point."""
    from scipy.fft import next_fast_len, rfft

    frame = next_fast_len(max(3 * hop, 4 * bands), real=True)
    scaled = (samples - samples.mean()) / max(np.ptp(samples), 1e-30)
    padded = np.pad(scaled, (frame // 2, frame - frame // 2 - 1))
    frames = np.lib.stride_tricks.sliding_window_view(padded, frame)[::hop]
    power = abs(rfft(frames * np.hanning(frame).astype(np.float32))) ** 2
    filters = triangles(mel_centres(rate, bands) * frame, power.shape[1])
    levels = 10 * np.log10(np.einsum("bk,fk->bf", filters, power) + 1e-20)
    return np.asarray(255 * ((levels[::-1] - levels.max()) / RANGE_DB + 1).clip(0), np.uint8)


def coloured_sound(grey: np.ndarray) -> Image.Image:
    return ImageOps.colorize(Image.fromarray(grey), "#0b1030", "#fffbd0", "#2a8a9a")


def shown_sound(samples: np.ndarray, rate: float) -> np.ndarray:
    """RGB pixels, for a heat map to lie on."""
    grey = sound_picture(samples, rate, max(1, len(samples) // 400), 96)
    return np.asarray(Image.fromarray(grey).resize((640, 320)).convert("RGB"))
