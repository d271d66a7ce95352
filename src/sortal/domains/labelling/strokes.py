"""A picture's brush strokes, and their file: a PNG mask that also holds the strokes themselves.

One file for both means that no kill can leave a mask that disagrees with its strokes.
"""

import io
import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from PIL.PngImagePlugin import PngImageFile, PngInfo

from sortal.core.errors import SortalError
from sortal.core.files import Kind, starts_like
from sortal.core.report.charts import colour

FORMAT_VERSION = 1
UNLABELLED = 255
"""In a mask, a pixel that nobody painted. A stroke of this value erases."""

_CHUNK = b"stRK"
"""By PNG's rules the last capital tells an editor to drop it, so an edited mask is the user's."""
PAINTED_MASK = Kind("a painted mask", starts_like(rb"(?s)\x89PNG.{0,1000}" + _CHUNK))
_PALETTE = bytes(
    [*(level for n in range(UNLABELLED) for level in ImageColor.getrgb(colour(n))), 255, 255, 255]
)


@dataclass(frozen=True)
class Stroke:
    id: str
    """Chosen by the page, so that a repeated request is known."""
    value: int
    radius: float
    points: tuple[tuple[float, float], ...]
    """(x, y) in pixels of the upright picture, whose top left corner is (0, 0)."""
    state: Literal["done", "undone", "dropped"] = "done"
    """An undone stroke can be redone until the next is painted. Then it is dropped."""

    def draw(self, canvas: ImageDraw.ImageDraw) -> None:
        reach = max(0, round(self.radius - 0.5))
        centres = [(int(x // 1), int(y // 1)) for x, y in self.points]
        canvas.line(centres, self.value, 2 * reach + 1)
        for x, y in centres:
            canvas.point((x, y), self.value)
            canvas.ellipse((x - reach, y - reach, x + reach, y + reach), self.value)


@dataclass(frozen=True)
class Painting:
    """A change that has been made already gives an equal painting."""

    size: tuple[int, int]
    strokes: tuple[Stroke, ...] = ()

    def with_stroke(self, stroke: Stroke) -> Self:
        if any(one.id == stroke.id for one in self.strokes):
            return self
        far = 100 * max(self.size)
        is_near = all(abs(x) <= far and abs(y) <= far for x, y in stroke.points)
        if not (stroke.points and is_near and 0 < stroke.radius <= max(self.size)):
            raise SortalError("The stroke is larger than the picture, or lies far outside it.")
        earlier = (
            replace(one, points=(), state="dropped") if one.state == "undone" else one
            for one in self.strokes
        )
        return replace(self, strokes=(*earlier, stroke))

    def with_state(self, stroke_id: str, state: Literal["done", "undone"]) -> Self:
        """Undo or redo a stroke."""
        found = next((one for one in self.strokes if one.id == stroke_id), None)
        if found is None or (found.state, state) == ("dropped", "done"):
            raise SortalError("That stroke is gone: another tab has painted here since.")
        if found.state == "dropped":
            return self
        strokes = (replace(one, state=state) if one is found else one for one in self.strokes)
        return replace(self, strokes=tuple(strokes))

    def recoloured(self, old: int, new: int) -> Self:
        strokes = (replace(one, value=new) if one.value == old else one for one in self.strokes)
        return replace(self, strokes=tuple(strokes))

    def mask(self) -> Image.Image:
        """Each pixel's class, or UNLABELLED."""
        image = Image.new("L", self.size, UNLABELLED)
        canvas = ImageDraw.Draw(image)
        for stroke in self.strokes:
            if stroke.state == "done":
                stroke.draw(canvas)
        return image

    @cached_property
    def values(self) -> frozenset[int]:
        """The classes that show in the mask."""
        return frozenset(np.flatnonzero(self.mask().histogram()[:UNLABELLED]).tolist())

    def to_json(self) -> dict[str, Any]:
        strokes = [vars(one) for one in self.strokes]
        return {"size": self.size, "strokes": strokes}

    def to_png(self) -> bytes:
        mask, chunks = self.mask(), PngInfo()
        stored = {"format_version": FORMAT_VERSION, "mask_crc32": zlib.crc32(mask.tobytes())}
        chunks.add(_CHUNK, zlib.compress(json.dumps(stored | self.to_json()).encode()))
        return coloured_png(mask, pnginfo=chunks)


def coloured_png(values: Image.Image, **options: Any) -> bytes:
    """A palette PNG of one-channel values, in the classes' colours."""
    image, saved = values.copy(), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(saved, "PNG", compress_level=1, **options)
    return saved.getvalue()


def read_painting(path: Path) -> Painting:
    """Refuses a file that could not be written back with all that it holds."""
    try:
        with PngImageFile(path) as image:
            chunks = {chunk[0]: chunk[1] for chunk in image.private_chunks}
            stored = json.loads(zlib.decompress(chunks[_CHUNK]))
            if stored["format_version"] > FORMAT_VERSION:
                raise SortalError(f"{path} was painted with a later Sortal. Upgrade this one.")
            if zlib.crc32(image.tobytes()) != stored["mask_crc32"]:
                raise ValueError("its pixels have changed")
            strokes = (
                Stroke(**one | {"points": tuple(map(tuple, one["points"]))})
                for one in stored["strokes"]
            )
            return Painting(image.size, tuple(strokes))
    except (OSError, SyntaxError, ValueError, KeyError, TypeError, zlib.error) as error:
        raise SortalError(
            f"{path} is not a mask as Sortal painted it, so it is left alone. "
            "Move it away to paint on this picture."
        ) from error
