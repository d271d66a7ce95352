"""A map's colours, and the map laid over its picture."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from sortal.domains.maps.rasters import NO_CLASS

_TONES = "#3b3b58 #00c2ff #ff3d7f #ffd400 #2ee66b #b266ff #ff8c1a #ffffff #00897b #a1887f".split()
_OPACITY = 0.55
_MOST_IN_LEGEND = 20
_LEGEND_COLUMN, _LEGEND_ROW = 320, 30


def palette(classes: Sequence[str]) -> np.ndarray:
    """Bytes (256, 3), by value. Classes that are named by their colours keep them."""
    tones = np.zeros((NO_CLASS + 1, 3), np.uint8)
    are_colours = all(re.fullmatch("#[0-9a-f]{6}", name) for name in classes)
    for index, name in enumerate(classes):
        own = (
            _TONES[index]
            if index < len(_TONES)
            else f"hsl({index * 137.5 % 360},80%,{35 + index % 3 * 15}%)"
        )
        tones[index] = ImageColor.getrgb(name if are_colours else own)
    return tones


def tinted(pixels: np.ndarray, values: np.ndarray, classes: Sequence[str]) -> Image.Image:
    """The picture, tinted by a map of its size. Where that has no class, it stays as it is."""
    picture, colours = Image.fromarray(pixels), Image.fromarray(values)
    opacity = colours.point(lambda value: 0 if value == NO_CLASS else round(255 * _OPACITY))
    colours.putpalette(palette(classes).tobytes())
    return Image.composite(colours.convert("RGB"), picture, opacity)


def overlay(pixels: np.ndarray, values: np.ndarray, cover: Mapping[str, float]) -> Image.Image:
    """The tinted picture, above a legend. `cover` has every class, in order."""
    picture = tinted(pixels, values, list(cover))
    tones = dict(zip(cover, palette(list(cover)).tolist(), strict=False))
    shown = sorted(filter(cover.get, cover), key=lambda name: -cover[name])[:_MOST_IN_LEGEND]
    columns = max(1, picture.width // _LEGEND_COLUMN)
    height = picture.height + 12 + _LEGEND_ROW * -(-len(shown) // columns)
    page = Image.new("RGB", (max(picture.width, _LEGEND_COLUMN), height), "white")
    page.paste(picture)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(18)
    for place, name in enumerate(shown):
        x = 10 + _LEGEND_COLUMN * (place % columns)
        y = picture.height + 10 + _LEGEND_ROW * (place // columns)
        pen.rectangle((x, y, x + 20, y + 20), tuple(tones[name]), "grey")
        pen.text((x + 28, y), f"{' '.join(name.split())[:24]} {cover[name]:.1%}", "black", font)
    return page
