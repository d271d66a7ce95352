"""The small copy of a picture that the audit compares and the report shows."""

import io
import math
from typing import Any

import numpy as np
from PIL import Image

from sortal.core.data.pictures import Picture
from sortal.core.data.tags import read_tags

PREVIEW_SIDE = 128


def describe(picture: Picture) -> tuple[dict[str, Any], bytes]:
    """A picture's facts, and its preview: a JPEG without tags, squeezed to a bounded square."""
    image = Image.fromarray(picture.pixels)
    size = min(image.width, PREVIEW_SIDE), min(image.height, PREVIEW_SIDE)
    small = image.resize(size, Image.Resampling.BILINEAR)
    preview = io.BytesIO()
    small.save(preview, "JPEG", quality=80 if max(size) > 64 else 92)

    grey = np.asarray(small.convert("L"), dtype=np.float32)
    slope = _roughness(grey, 1)
    facts = {
        "width": picture.size[0],
        "height": picture.size[1],
        "brightness": round(float(grey.mean()), 1),
        "contrast": round(float(grey.std()), 1),
        # Curvature against slope falls with blur, whatever the contrast.
        "sharpness": round(_roughness(grey, 2) / slope, 3) if slope else 0,
    }
    return facts | read_tags(picture.header), preview.getvalue()


def _roughness(grey: np.ndarray, order: int) -> float:
    steps = [np.diff(grey, order, axis).ravel() for axis in (0, 1)]
    rounding = math.comb(2 * order, order) / 5  # What whole levels alone would give.
    return math.sqrt(max(0, sum(np.square(step).sum() for step in steps) / grey.size - rounding))


def preview_pixels(preview: bytes, side: int, mode: str = "L") -> np.ndarray:
    image = Image.open(io.BytesIO(preview), formats=["JPEG"])
    image.draft(mode, (side, side))
    return np.asarray(image.convert(mode).resize((side, side), Image.Resampling.BILINEAR))
