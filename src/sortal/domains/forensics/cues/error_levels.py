"""What saving a picture as JPEG once more changes."""

import io

import numpy as np
from PIL import Image


def recompressed(pixels: np.ndarray, quality: int) -> np.ndarray:
    saved = io.BytesIO()
    Image.fromarray(pixels).save(saved, "JPEG", quality=quality)
    return np.asarray(Image.open(saved))


def error_levels(pixels: np.ndarray, quality: int, gain: int) -> np.ndarray:
    """Error level analysis (Krawetz 2007), at a fixed gain so that pictures compare."""
    again = recompressed(pixels, quality)
    gap = np.maximum(pixels, again) - np.minimum(pixels, again)
    return np.asarray(np.minimum(gap, 255 // gain) * np.uint8(gain))
