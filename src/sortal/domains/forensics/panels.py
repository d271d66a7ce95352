"""The pictures that an examination shows, each with what it can and cannot tell."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from sortal.core.data.pictures import shrunk
from sortal.core.model.explanations import encode, heat_image, tint
from sortal.domains.forensics.cues.cells import cell_means, smooth
from sortal.domains.forensics.cues.error_levels import error_levels, recompressed
from sortal.domains.forensics.cues.trace_maps import TraceMaps
from sortal.domains.forensics.references import ReferenceMatch

_SHOWN_SIDE = 800
_GHOST_QUALITIES = (50, 60, 70, 75, 80, 85, 90, 95, 98)
_NO_JPEG = "Skipped: the file is no JPEG, and shows no sign of having been one."
_ABOUT = {
    "Original": "",
    "Heat map": "The cues below, fused on one scale for all pictures; orange is a finding. A dark "
    "map does not show that the picture is untouched.",
    "Copy-move": "Parts that agree down to their grain, though turned, scaled or mirrored. It "
    "cannot say which is the original, and text, emblems and ornaments can truly repeat.",
    "Earlier compression": "Bright parts lack a JPEG compression that the rest went through before "
    "the last save. Resizing, or a coarser last save, erases this trace.",
    "Block grid": "Bright parts have JPEG blocks out of step with the rest, as a pasted part "
    "would. It misses parts that were turned or scaled, and fine patterns can fool it.",
    "JPEG ghosts": "The change on saving again at each quality. A part that is dark at a quality "
    "where the rest is not was once saved at it, unless it is merely flat.",
    "Error levels": "The change on saving again at quality 90. Edges and texture are always "
    "bright, so compare only surfaces of one kind; it proves nothing alone.",
    "Camera traces": "Bright parts differ from the rest in fine noise and colour interpolation, as "
    "another camera's would. So do sky, blur and deep shadow in an untouched photo.",
    "Noise level": "The finest noise, from black at 0.2 levels to white at 12. A patch unlike "
    "similar surfaces around it may be retouched; fine texture counts as noise too.",
}


@dataclass(frozen=True)
class Panel:
    title: str
    about: str
    jpeg: bytes | None = field(repr=False)
    """None where the view does not apply."""


def make_panels(traces: TraceMaps, matches: list[ReferenceMatch]) -> list[Panel]:
    """The first is the picture itself."""
    shown = _shown(traces, traces.pixels)
    size = shown.size

    def grey(cue: str) -> Image.Image:
        return heat_image(traces.maps[cue] / (1 + traces.maps[cue]), size)

    images = {
        "Original": shown,
        "Heat map": tint(shown, (1.3 * traces.heat).clip(max=1)),
        "Copy-move": _draw_copies(shown, traces),
        "Camera traces": grey("noise"),
        "Noise level": heat_image(
            np.log(traces.upright(traces.noise_level) / 0.2) / np.log(60), size
        ),
    }
    if traces.was_jpeg:
        images |= {
            "Block grid": grey("block_grid"),
            "JPEG ghosts": _ghosts(traces, size),
            "Error levels": _shown(traces, error_levels(traces.pixels, 90, 20)),
        }
    if traces.compressions:
        images["Earlier compression"] = grey("compression")
    skipped = "Skipped: no earlier compression shows." if traces.was_jpeg else _NO_JPEG
    views = [
        Panel(title, about, encode(images[title]))
        if title in images
        else Panel(title, skipped, None)
        for title, about in _ABOUT.items()
    ]
    return views[:2] + [view for one in matches for view in _match_views(one)] + views[2:]


def _shown(traces: TraceMaps, pixels: np.ndarray) -> Image.Image:
    image = shrunk(Image.fromarray(pixels), _SHOWN_SIDE)
    return Image.fromarray(traces.upright(np.asarray(image)))


def _draw_copies(shown: Image.Image, traces: TraceMaps) -> Image.Image:
    image = shown.point(lambda level: level // 2)
    for copy in traces.copies:
        parts = [traces.upright(part) for part in (copy.here, copy.there)]
        for part, colour in zip(parts, ("#ff8c00", "#00b4ff"), strict=True):
            lit = Image.blend(shown, Image.new("RGB", shown.size, colour), 0.3)
            image.paste(lit, mask=heat_image(part, shown.size))
        ends = [(np.argwhere(p).mean(axis=0) + 0.5)[::-1] / p.shape[::-1] for p in parts]
        ImageDraw.Draw(image).line(np.ravel(np.multiply(ends, shown.size)).tolist(), "white", 2)
    return image


def _ghosts(traces: TraceMaps, size: tuple[int, int]) -> Image.Image:
    """Farid 2009, on the brightness channel, with each place scaled to its own range."""
    grey = np.asarray(Image.fromarray(traces.pixels).convert("L"))
    changes = np.array(
        [
            smooth(cell_means(np.square(recompressed(grey, q).astype(np.float32) - grey)), 1.5)
            for q in _GHOST_QUALITIES
        ]
    )
    sheet, (width, height) = Image.new("L", size), (max(side // 3, 2) for side in size)
    for place, change in enumerate(np.sqrt(changes / (changes.max(axis=0) + 0.05))):
        tile = heat_image(traces.upright(change), (width - 1, height - 1))
        label = str(_GHOST_QUALITIES[place])
        ImageDraw.Draw(tile).text((4, 2), label, 255, font_size=18, stroke_width=2, stroke_fill=0)
        sheet.paste(tile, (place % 3 * width, place // 3 * height))
    return sheet


def _match_views(match: ReferenceMatch) -> list[Panel]:
    aligned = Image.fromarray(match.aligned)
    return [
        Panel(
            f"Near copy: {match.path}",
            "The reference, laid over this picture. A match cannot say which came first.",
            encode(aligned),
        ),
        Panel(
            f"Difference from {match.path}",
            "Bright where they differ by more than tone. Resizing leaves faint outlines, and "
            "parts that the reference lacks stay black.",
            encode(heat_image(match.difference / 3, aligned.size)),
        ),
    ]
