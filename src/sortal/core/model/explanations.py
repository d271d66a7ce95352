"""Where in an input a model finds its answer."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from sortal.core.model.predictions import Prediction
from sortal.core.model.runtime import Feeds
from sortal.core.scoring.targets import TargetType

_OCCLUSION_CELLS = {"picture": 8, "signal": 24}
_HEAT_COLOURS = np.array([[40, 0, 90], [200, 30, 90], [255, 140, 0], [255, 250, 120]])


@dataclass(frozen=True)
class Explanation:
    prediction: Prediction
    label: str | None = None
    """The class that the heat speaks for."""
    heat: np.ndarray | None = field(default=None, repr=False)
    """From 0 to 1: (rows, columns) over the whole frame, or (steps,) along the signal."""
    shown: np.ndarray | None = field(default=None, repr=False)
    """The picture's pixels, perhaps reduced; a sound's spectrogram; or the signal's samples."""

    def overlay(self, longest: int = 640) -> Image.Image:
        """The input with the heat drawn over it."""
        if self.heat is None or self.shown is None:
            raise ValueError(f"{self.prediction.path} has no heat map: {self.prediction.error}")
        if self.shown.ndim == 2:
            return _draw_signal(self.shown, self.heat, longest)
        height, width = self.shown.shape[:2]
        size = [max(1, round(side * longest / max(height, width))) for side in (width, height)]
        return tint(Image.fromarray(self.shown).resize((size[0], size[1])), self.heat)

    def _repr_png_(self) -> bytes | None:
        """Notebooks show the overlay."""
        return None if self.heat is None else encode(self.overlay(), "PNG")


def encode(image: Image.Image, kind: str = "JPEG") -> bytes:
    saved = io.BytesIO()
    image.save(saved, kind, quality=85, compress_level=3)
    return saved.getvalue()


def heat_image(heat: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """Grey, and brighter where hotter."""
    grey = Image.fromarray(np.rint(255 * np.atleast_2d(heat).clip(0, 1)).astype(np.uint8))
    return grey.resize(size, Image.Resampling.BILINEAR)


def tint(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    grey = heat_image(heat, picture.size)
    levels = np.linspace(0, 255, len(_HEAT_COLOURS))
    palette = np.transpose([np.interp(np.arange(256), levels, band) for band in _HEAT_COLOURS.T])
    coloured = grey.copy()
    coloured.putpalette(palette.astype(np.uint8).tobytes())
    return Image.composite(coloured.convert("RGB"), picture, grey.point(lambda v: 30 + 0.55 * v))


def _draw_signal(samples: np.ndarray, heat: np.ndarray, width: int) -> Image.Image:
    strip = width // 4
    size = 2 * width, 2 * strip * min(len(samples), 4)  # Drawn large, then shrunk, to be smooth.
    shade = heat_image(0.75 * heat, size)
    image = Image.composite(
        Image.new("RGB", size, "#ff8c00"), Image.new("RGB", size, "white"), shade
    )
    for index, channel in enumerate(samples[:4]):
        depth = index + 0.1 + 0.8 * (channel.max() - channel) / (np.ptp(channel) or 1)
        points = np.column_stack([np.linspace(0, size[0], len(channel)), 2 * strip * depth])
        ImageDraw.Draw(image).line(points.ravel().tolist(), "#0a3c66", 4)
    return image.reduce(2)


def evidence_heat(evidence: np.ndarray, index: int, target_type: TargetType) -> np.ndarray:
    """How much more each place says for the class than the usual place does."""
    own = evidence[index] - (evidence.mean(axis=0) if target_type.exclusive else 0)
    return _normalised(own - np.median(own))


def occlusion_heat(
    probabilities_of: Callable[[Feeds], np.ndarray],
    feeds: Feeds,
    index: int,
    target_type: TargetType,
) -> np.ndarray:
    """How much the class's log-odds fall when each part is hidden (Zeiler and Fergus 2014)."""
    name = next(iter(feeds))
    cells, axes = _OCCLUSION_CELLS[name], 2 if name == "picture" else 1
    corners = list(product(range(cells - 1), repeat=axes))

    def log_odds(values: np.ndarray) -> float:
        found = probabilities_of(feeds | {name: values}).astype(float)
        return float(np.log((found[index] + 1e-30) / (target_type.against(found, index) + 1e-30)))

    whole = log_odds(feeds[name])
    total, cover = np.zeros((2, *[cells] * axes))
    for corner, hidden in zip(corners, _hide(feeds[name], corners, cells), strict=True):
        window = tuple(slice(start, start + 2) for start in corner)
        total[window] += whole - log_odds(hidden)
        cover[window] += 1
    return _normalised(total / cover - np.median(total / cover))


def _hide(values: np.ndarray, corners: list[tuple[int, ...]], cells: int) -> Iterator[np.ndarray]:
    """Copies with two cells a side filled in: by the median colour, or by a straight line."""
    is_picture = len(corners[0]) == 2
    sizes = values.shape[:2] if is_picture else values.shape[-1:]
    usual = np.median(values.reshape(-1, values.shape[-1]), axis=0)
    for corner in corners:
        spans = [
            slice(c * n // cells, -(-(c + 2) * n // cells))
            for c, n in zip(corner, sizes, strict=True)
        ]
        hidden = values.copy()
        if is_picture:
            hidden[tuple(spans)] = usual
        else:
            part = hidden[..., spans[0]]
            part[:] = np.linspace(part[..., 0], part[..., -1], part.shape[-1], axis=-1)
        yield hidden


def _normalised(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.clip(min=0) / max(values.max(), 1e-6), dtype=np.float32)
