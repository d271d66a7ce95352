"""What was drawn on a picture in an annotation tool."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from PIL import Image

from sortal.core.data.sources import Source
from sortal.core.errors import UnreadableError

if TYPE_CHECKING:
    from sortal.core.data.dataset import Part

Point: TypeAlias = tuple[float, float]
Polygon: TypeAlias = tuple[Point, ...]
Bounds: TypeAlias = tuple[float, float, float, float]
"""Left, top, right and bottom."""
Size: TypeAlias = tuple[int, int]
Shape: TypeAlias = Literal["box", "outline", "line", "point"]

LINE_WIDTH = 10
"""Of lines and points, in pixels, as LabelMe draws them."""


def bounds_of(points: Iterable[Point]) -> Bounds:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def corners(bounds: Bounds) -> Polygon:
    left, top, right, bottom = bounds
    return (left, top), (right, top), (right, bottom), (left, bottom)


@dataclass(frozen=True, slots=True)
class RunLengths:
    """COCO's mask: runs of outside and inside in turn, down each column."""

    counts: str | tuple[int, ...]
    size: Size

    def image(self) -> Image.Image:
        runs = _unpacked(self.counts) if isinstance(self.counts, str) else self.counts
        width, height = self.size
        if sum(runs) != width * height or min(runs, default=-1) < 0:
            raise UnreadableError("its run-length mask does not fill the picture")
        tones = (np.arange(len(runs)) % 2 * 255).astype(np.uint8)
        return Image.fromarray(np.repeat(tones, runs).reshape(width, height).T)


def _unpacked(text: str) -> list[int]:
    """Signed numbers in groups of five bits; from the fourth, each adds to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(letter) - 48 for letter in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 64:
            raise UnreadableError("its run-length mask is damaged")
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs


@dataclass(frozen=True, slots=True)
class PngMask:
    content: bytes

    def image(self) -> Image.Image:
        try:
            grey = Image.open(io.BytesIO(self.content), formats=["PNG"]).convert("L")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UnreadableError("its mask is damaged") from error
        return grey.point(lambda tone: 255 if tone else 0)


@dataclass(frozen=True, slots=True)
class Stencil:
    """A painted mask, still packed, and where it lies once it is turned."""

    mask: RunLengths | PngMask
    bounds: Bounds
    turn: Image.Transpose | None = None


@dataclass(frozen=True, slots=True)
class Region:
    """One thing that was marked."""

    labels: tuple[str, ...]
    kind: Shape
    bounds: Bounds
    polygons: tuple[Polygon, ...] = ()
    stencil: Stencil | None = None
    is_crowd: bool = False

    def moved(
        self, move: Callable[[Point], Point], turn: Image.Transpose | None = None
    ) -> "Region":
        """With each point moved. `turn` is what that does to a mask."""

        def moved_bounds(bounds: Bounds) -> Bounds:
            if turn is None:  # A box of negative width stays one, and is named for it.
                return (*move(bounds[:2]), *move(bounds[2:]))
            return bounds_of(map(move, corners(bounds)))

        mask = self.stencil and Stencil(self.stencil.mask, moved_bounds(self.stencil.bounds), turn)
        polygons = tuple(tuple(map(move, polygon)) for polygon in self.polygons)
        return replace(self, bounds=moved_bounds(self.bounds), polygons=polygons, stencil=mask)

    def pixels(self, size: Size, scale: float = 1.0) -> np.ndarray:
        """Booleans (height, width) for a picture of this size, enlarged by `scale`."""
        from PIL import ImageDraw

        canvas = Image.new("L", (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
        pen, width = ImageDraw.Draw(canvas), max(1, round(LINE_WIDTH * scale))
        for polygon in self.polygons:
            points = [(x * scale, y * scale) for x, y in polygon]
            if self.kind == "point":
                pen.circle(points[0], width / 2, fill=255)
            elif self.kind == "line":
                pen.line(points, fill=255, width=width, joint="curve")
            else:
                _fill(canvas, np.array(points))
        if self.stencil:
            left, top, right, bottom = (round(side * scale) for side in self.stencil.bounds)
            if right - left > 2 * canvas.width or bottom - top > 2 * canvas.height:
                raise UnreadableError("its mask is larger than the picture")
            mask = self.stencil.mask.image()
            mask = mask if self.stencil.turn is None else mask.transpose(self.stencil.turn)
            fitted = mask.resize((max(1, right - left), max(1, bottom - top)), Image.Resampling.BOX)
            canvas.paste(fitted, (left, top))
        return np.asarray(canvas) > 127


def _fill(canvas: Image.Image, points: np.ndarray) -> None:
    """The pixels whose middles lie inside. Pillow adds the border, which inflates small things."""
    firsts = np.ceil(points - 0.5).clip(0, canvas.size).astype(int)
    (left, top), (right, bottom) = firsts.min(axis=0), firsts.max(axis=0)
    crossings = np.zeros((bottom - top, right - left + 1), dtype=bool)
    for end, (x, y) in enumerate(points):
        rows = np.arange(*sorted((firsts[end - 1, 1], firsts[end, 1])))
        if len(rows):
            slope = (points[end - 1, 0] - x) / (points[end - 1, 1] - y)
            columns = np.ceil(x + (rows + 0.5 - y) * slope - 0.5).clip(left, right).astype(int)
            crossings[rows - top, columns - left] ^= True
    if (inside := np.logical_xor.accumulate(crossings, axis=1)).any():
        canvas.paste(255, (int(left), int(top)), Image.fromarray(inside))


@dataclass(frozen=True, slots=True)
class Drawing:
    """A picture with its regions, in pixels of the picture as it is shown upright."""

    name: str
    source: Source
    part: "Part"
    size: Size
    regions: tuple[Region, ...]
    is_complete: bool = True
    """False if it was skipped, or if something that was drawn on it could not be read."""
