"""Colour profiles: the same scene gives the same pixels, whichever colour space it was saved in."""

import io
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

_MODES = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An RGB or CMYK picture. A profile that is damaged, or is for other colours, is ignored."""
    mode = _MODES.get(profile[16:20])
    if mode is None or (mode == "CMYK") != (image.mode == "CMYK"):
        return image
    if mode == "L" and np.ptp(np.asarray(image), axis=2).any():
        return image
    transform = _transform(profile, mode)
    return image if transform is None else transform.apply(image.convert(mode))


@lru_cache(16)
def _transform(profile: bytes, mode: str) -> Any:
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":  # Most profiles are sRGB under one of its many names.
        colours = np.array([list(product(range(0, 256, 51), repeat=3))], np.uint8)
        changed = np.asarray(transform.apply(Image.fromarray(colours)), dtype=int)
        if abs(changed - colours).max() <= 2:
            return None
    return transform
