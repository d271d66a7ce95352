"""Every trace of editing that the pixels of one picture give, measured at full resolution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sortal.core.data.pictures import Picture, decode_picture, orientation, picture_header
from sortal.core.data.samples import TURNS, Decoding
from sortal.core.data.sources import Content
from sortal.core.errors import TOO_LARGE, UnreadableError
from sortal.domains.forensics.cues.block_grid import Grids, find_grids
from sortal.domains.forensics.cues.cells import CELL, cell_means, clipped_cells, luma, smooth
from sortal.domains.forensics.cues.copy_move import Copy, find_copies
from sortal.domains.forensics.cues.noise import NOISE_LEVEL, noise_strangeness, trace_features
from sortal.domains.forensics.cues.quantisation import EarlierCompression, find_earlier_compression

MAX_PIXELS = 110_000_000
LEAST_SIDE = 4 * CELL
CUES = ("copy_move", "compression", "block_grid", "noise")

_CHANCE = {"copy_move": 0.0, "compression": 0.1, "block_grid": 0.6, "noise": 0.0}
"""What untouched pictures often reach, and so what adds no heat."""


def decode_whole(content: Content, decoding: Decoding | None = None) -> Picture:
    width, height = picture_header(content)[0]
    if width * height > MAX_PIXELS:
        raise UnreadableError(f"{TOO_LARGE} {MAX_PIXELS // 10**6} megapixels for forensics")
    return decode_picture(content, None, decoding)


@dataclass(frozen=True)
class TraceMaps:
    """Its maps lie as the pixels are stored, which is how JPEG's blocks lie; see `upright`."""

    pixels: np.ndarray
    turn: str
    last_steps: np.ndarray | None
    """The file's own table for brightness, if it is a JPEG."""
    grids: Grids
    compressions: list[EarlierCompression]
    copies: list[Copy]
    noise: np.ndarray
    noise_level: np.ndarray

    @property
    def was_jpeg(self) -> bool:
        return bool(self.grids.origins)

    def upright(self, values: np.ndarray) -> np.ndarray:
        return _reversed(values.swapaxes(0, 1) if "t" in self.turn else values, self.turn)

    @cached_property
    def maps(self) -> dict[str, np.ndarray]:
        """For each cue, an upright map of cells in which 1 is a finding."""
        nothing = np.zeros_like(self.noise)
        copied = [3 * smooth((one.here | one.there) * np.float32(1), 0.7) for one in self.copies]
        # Openings drop specks, which chance gives; an edit covers a region.
        lacking = [ndimage.grey_opening(smooth(c.strangeness, 2), 7) for c in self.compressions]
        found = {
            "copy_move": np.max([nothing, *copied], axis=0),
            "compression": np.max([nothing, *lacking], axis=0) / 0.85,
            "block_grid": ndimage.grey_opening(self.grids.strangeness, 5) / 1.2,
            "noise": self.noise,
        }
        return {cue: self.upright(found[cue]) for cue in CUES}

    @cached_property
    def heat(self) -> np.ndarray:
        """From 0 to 1 on one scale for all pictures; a finding gives a half."""
        total = sum((self.maps[cue] - low).clip(min=0) / (1 - low) for cue, low in _CHANCE.items())
        return np.asarray(total / (1 + total), dtype=np.float32)


def measure_traces(picture: Picture) -> TraceMaps:
    header, last_steps = picture.header, None
    turn = "" if header is None else TURNS.get(orientation(header), "")
    if tables := getattr(header, "quantization", None):
        last_steps = np.maximum(np.array(tables[min(tables)], dtype=np.float32), 1)
    pixels = _reversed(picture.pixels, turn)
    pixels = np.ascontiguousarray(pixels.swapaxes(0, 1) if "t" in turn else pixels)
    if min(pixels.shape[:2]) < LEAST_SIDE:
        raise UnreadableError(f"too small to hold traces; each side needs {LEAST_SIDE} pixels")

    grey, clipped = luma(pixels), clipped_cells(pixels)
    grids = find_grids(grey, is_jpeg=last_steps is not None)
    earlier = [find_earlier_compression(grey, clipped == 0, at, last_steps) for at in grids.origins]
    features = trace_features(pixels, grey)
    is_flat = cell_means(abs(np.diff(grey, axis=1, append=grey[:, -1:]))) < 0.02
    noise = noise_strangeness(features, (clipped < 0.25) & ~is_flat)
    level = np.exp(smooth(features[..., NOISE_LEVEL], 1) / 2)
    compressions = [one for one in earlier if one]
    return TraceMaps(pixels, turn, last_steps, grids, compressions, find_copies(grey), noise, level)


def _reversed(values: np.ndarray, turn: str) -> np.ndarray:
    return values[:: -1 if "r" in turn else 1, :: -1 if "c" in turn else 1]
