"""Decoding a mask to its exact values or colours, upright, as runs along its rows."""

import io
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from sortal.core.data.pictures import stored_picture
from sortal.core.data.sources import Content
from sortal.core.errors import UnreadableError

CLEAR = -1
"""The value of a transparent pixel."""
Form = Literal["values", "palette", "colours"]


@dataclass(frozen=True)
class MaskRuns:
    size: tuple[int, int]
    form: Form
    """Colours are 0xRRGGBB."""
    is_lossy: bool
    palette: np.ndarray
    """The colour of each value, where the form is 'palette'."""
    values: np.ndarray
    lengths: np.ndarray
    cores: np.ndarray
    """About how many of each run's pixels have only their like around them."""

    def painted(self, per_run: np.ndarray) -> np.ndarray:
        """(height, width), with one of these for each run."""
        return np.repeat(per_run, self.lengths).reshape(self.size[::-1])

    def tones(self) -> np.ndarray:
        """How bright each run is, with white behind what is transparent."""
        if self.form == "values":
            return self.values
        colours = self.palette[self.values] if self.form == "palette" else self.values
        return np.asarray(np.rint((colours[:, None] >> [16, 8, 0] & 255) @ [0.299, 0.587, 0.114]))

    def to_bytes(self) -> bytes:
        saved = io.BytesIO()
        np.savez(saved, **vars(self))
        return zlib.compress(saved.getvalue(), 1)

    @classmethod
    def from_bytes(cls, content: bytes) -> "MaskRuns":
        with np.load(io.BytesIO(zlib.decompress(content))) as stored:
            (width, height), *facts = (
                stored[name].tolist() for name in ("size", "form", "is_lossy")
            )
            arrays = (stored[name] for name in ("palette", "values", "lengths", "cores"))
            return cls((width, height), *facts, *arrays)


def decode_mask(content: Content) -> MaskRuns:
    """Raises UnreadableError."""
    stored, header = stored_picture(content)
    form, pixels, palette = _pixels(stored)
    height, width = pixels.shape
    flat = pixels.ravel()
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    lengths, values = np.diff(starts, append=flat.size), flat[starts]
    middles = starts + lengths // 2
    above, below = (flat.take(middles + step, mode="wrap") for step in (-width, width))
    cores = np.where((above == values) & (below == values) | (lengths > 2 * width), lengths - 2, 0)
    if form == "colours":
        red, green, blue, alpha = values.view(np.uint8).reshape(-1, 4).T.astype(np.int32)
        values = np.where(alpha < 128, CLEAR, red << 16 | green << 8 | blue)
    return MaskRuns(
        (width, height),
        form,
        header is not None and header.format in ("JPEG", "MPO", "HEIF", "AVIF"),
        palette,
        *(column.astype(np.int32) for column in (values, lengths, cores.clip(0))),
    )


def _pixels(stored: Image.Image | np.ndarray) -> tuple[Form, np.ndarray, np.ndarray]:
    """One number a pixel. For colours it holds the four bytes of RGBA."""
    no_palette = np.zeros(0, np.int32)
    if isinstance(stored, np.ndarray):
        values = np.asarray(stored).reshape(*stored.shape[:2], -1)
        if values.shape[2] == 1:
            return "values", _whole_numbers(values[..., 0]), no_palette
        if values.shape[2] > 4:
            raise UnreadableError(f"has {values.shape[2]} bands, and a mask has one, or a colour")
        high = values >> 8 if values.dtype == np.uint16 and values.max() > 255 else values
        stored = Image.fromarray(_whole_numbers(high).astype(np.uint8))
    if stored.mode == "P":
        strip = stored.resize((256, 1))
        strip.putdata(range(256))
        colours = np.asarray(strip.convert("RGBA"), np.int32)[0]
        palette = np.where(colours[:, 3] < 128, CLEAR, colours[:, :3] @ [1 << 16, 1 << 8, 1])
        return "palette", np.asarray(stored), palette.astype(np.int32)
    if stored.mode in ("1", "L") and not stored.has_transparency_data:
        return "values", np.asarray(stored.convert("L")), no_palette
    is_plain = stored.mode == "RGB" and not stored.has_transparency_data
    packed = stored.tobytes("raw", "RGBX") if is_plain else stored.convert("RGBA").tobytes()
    return "colours", np.frombuffer(packed, np.uint32).reshape(stored.size[::-1]), no_palette


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    """Fractions from 0 to 1 are grey levels. What is negative or no number is transparent."""
    if values.dtype.kind == "u":
        return values
    known = np.nan_to_num(values, nan=CLEAR).clip(CLEAR, 65535)
    are_shares = known.max() <= 1 and (known % 1).any()
    return np.where(known < 0, CLEAR, np.rint(known * (255 if are_shares else 1))).astype(np.int32)
