"""Pictures with more than eight bits a sample: reading them whole, and scaling them to bytes."""

import io
import math
import sys
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageFile, ImageOps

from sortal.core.errors import UnreadableError

Levels: TypeAlias = Mapping[str, tuple[float, float]]
"""The sample values shown as black and white, for 'integer' and for 'float' pictures."""

_HOT_PIXEL_SHARE = 0.001
_NATIVE_ORDER = "L" if sys.byteorder == "little" else "B"


def deep_samples(image: Image.Image, content: bytes | None) -> np.ndarray | None:
    """The upright samples of a picture deeper than eight bits; None for any other."""
    if image.mode.startswith("I") or image.mode == "F":
        return np.asarray(ImageOps.exif_transpose(image))
    tiles = getattr(image, "tile", None)
    if content is None or not tiles or image.format not in ("PNG", "TIFF"):
        return None
    layout, _, order = _raw_mode(tiles[0]).partition(";16")
    if order not in ("B", "L", "N"):
        return None
    # Pillow keeps only the high byte of 16-bit colour. Told the opposite byte order, it keeps
    # the low one, so two passes give the whole sample.
    if layout == "LA":
        both = _decode_as(content, "RGBA")
        high, low = both[..., 0::2], both[..., 1::2]
    else:
        opposite = "B" if order.replace("N", _NATIVE_ORDER) == "L" else "L"
        high = _decode_as(content, f"{layout};16{order}")
        low = _decode_as(content, f"{layout};16{opposite}")
    samples = high.astype(np.uint16) << 8 | low
    if image.mode == "CMYK":
        ink = 1 - samples / np.float32(65535)
        return (ink[..., :3] * ink[..., 3:] * 65535).astype(np.uint16)
    return samples


def _raw_mode(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _decode_as(content: bytes, raw_mode: str) -> np.ndarray:
    image = Image.open(io.BytesIO(content))
    image.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
        for tile in image.tile
    ]
    return np.asarray(ImageOps.exif_transpose(image))


def own_levels(samples: np.ndarray) -> Levels:
    """The narrowest power-of-two range that holds a picture, a few hot pixels aside."""
    colour = _split_alpha(samples)[0]
    step = max(1, math.isqrt(colour.size // 250_000))
    values = colour[::step, ::step]
    values = values[np.isfinite(values)]
    if not values.size:
        raise UnreadableError("holds no finite pixel values")
    low, high = np.quantile(values, [_HOT_PIXEL_SHARE, 1 - _HOT_PIXEL_SHARE], method="nearest")
    kind = "float" if samples.dtype.kind == "f" else "integer"
    black = -_bound(-float(low), kind) if low < 0 else 0.0
    return {kind: (black, _bound(float(high), kind))}


def _bound(value: float, kind: str) -> float:
    if kind == "float" and value <= 16:  # Unit-range or standardised values, not grey levels.
        return 2.0 ** math.ceil(math.log2(max(value, 1)))
    return 2.0 ** math.ceil(math.log2(max(value, 255) + 1)) - 1


def widest_levels(all_levels: Iterable[Levels]) -> Levels:
    """The range that holds all the given ones, so that brightness compares across pictures."""
    widest: dict[str, tuple[float, float]] = {}
    for levels in all_levels:
        for kind, (black, white) in levels.items():
            low, high = widest.get(kind, (black, white))
            widest[kind] = (min(low, black), max(high, white))
    return widest


def to_bytes(samples: np.ndarray, own: Levels, stored: Levels) -> np.ndarray:
    """Scale by the stored range, widened where it would clip this picture."""
    black, white = widest_levels([own, stored])[next(iter(own))]
    colour, alpha = _split_alpha(samples)
    scaled = (np.nan_to_num(colour.astype(np.float32)) - black) * (255 / (white - black))
    if alpha is not None:
        opaque = 65535 if samples.dtype == np.uint16 else white
        scaled = np.dstack([scaled, alpha * np.float32(255 / opaque)])
    return np.rint(scaled.clip(0, 255)).astype(np.uint8)


def _split_alpha(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        return samples[..., :-1], samples[..., -1]
    return samples, None
