"""The whole samples of 16-bit colour PNG, of which Pillow keeps the high byte alone."""

import io

import numpy as np
from PIL import Image


def deep_colour(header: Image.Image, content: bytes) -> np.ndarray | None:
    """The samples as they are stored; None for any other picture."""
    if header.format != "PNG" or content[24] != 16 or header.mode.startswith("I"):
        return None
    layout = {2: "RGB", 4: "LA", 6: "RGBA"}[content[25]]
    if layout == "LA":
        both = _decode_as(content, "RGBA")
        high, low = both[..., 0::2], both[..., 1::2]
    else:  # Told the opposite byte order, Pillow keeps the low byte.
        high, low = (_decode_as(content, f"{layout};16{order}") for order in "BL")
    return np.asarray(high.astype(np.uint16) << 8 | low)


def _decode_as(content: bytes, raw_mode: str) -> np.ndarray:
    image = Image.open(io.BytesIO(content), formats=["PNG"])
    (tile,) = image.tile
    image.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
    ]
    return np.asarray(image)
