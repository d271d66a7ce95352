"""Pairs of pictures, one untouched and one edited, that differ in nothing but the edit."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sortal.domains.forensics.edits import Scene, apply_edit, random_region

_SHRUNK_SHARE, _CHAINED_SHARE, _RESIZED_SHARE = 0.4, 0.2, 0.5
_LEAST_CHANGE = 2.0
"""In levels. Blurring a clear sky changes nothing, and must not be labelled as an edit."""
_TRIES = 12


@dataclass(frozen=True)
class Pair:
    untouched: bytes
    edited: bytes
    mask: bytes
    edits: tuple[str, ...]
    quality: int
    scale: float


@dataclass(frozen=True)
class Forger:
    size: int
    edits: Sequence[str]
    qualities: Sequence[int]

    def crop(self, pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """On the grid of JPEG's colour blocks; or shrunk, as much is before anyone edits it."""
        if (
            most := min(*pixels.shape[:2], 4 * self.size) / self.size
        ) > 1.2 and random.random() < _SHRUNK_SHARE:
            side = int(self.size * random.uniform(1.2, most))
            top, left = (random.integers(n - side + 1) for n in pixels.shape[:2])
            part = Image.fromarray(pixels[top : top + side, left : left + side])
            return np.asarray(part.resize((self.size, self.size), Image.Resampling.LANCZOS))
        top, left = (
            16 * random.integers(max(n - self.size, 0) // 16 + 1) for n in pixels.shape[:2]
        )
        return np.ascontiguousarray(pixels[top : top + self.size, left : left + self.size])

    def forge(
        self, host: np.ndarray, donor: np.ndarray, random: np.random.Generator
    ) -> Pair | None:
        """None if the photo is too plain for the drawn edit to show."""
        count = min(1 + (random.random() < _CHAINED_SHARE), len(self.edits))
        names = tuple(map(str, random.choice(self.edits, count, replace=False)))
        for _ in range(_TRIES):
            edited = untouched = self.crop(host, random)
            region = random_region(untouched.shape, random.uniform(0.04, 0.2), random)
            for name in names:
                edited = apply_edit(name, Scene(edited, region, self.crop(donor, random), random))
            if abs(edited[region].astype(int) - untouched[region]).mean() >= _LEAST_CHANGE:
                break
        else:
            return None
        scale = round(random.uniform(0.5, 0.95), 2) if random.random() < _RESIZED_SHARE else 1.0
        quality = int(random.choice(self.qualities))
        shared = [_saved(one, scale, "JPEG", quality) for one in (untouched, edited)]
        return Pair(shared[0], shared[1], _saved(region, scale, "PNG", 0), names, quality, scale)


def _saved(pixels: np.ndarray, scale: float, kind: str, quality: int) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    size = round(scale * image.width), round(scale * image.height)
    image.resize(size, Image.Resampling.LANCZOS).save(file, kind, quality=quality)
    return file.getvalue()
