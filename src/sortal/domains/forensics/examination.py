"""One picture, examined: its findings, its heat map and the views behind them."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from sortal.core.data.dataset import Example
from sortal.core.data.pictures import Picture, picture_content, picture_header
from sortal.core.data.sources import Content, digest
from sortal.core.errors import UnreadableError
from sortal.core.model.explanations import heat_image
from sortal.domains.forensics.cues.cells import CELL, peak_of
from sortal.domains.forensics.cues.trace_maps import TraceMaps, decode_whole, measure_traces
from sortal.domains.forensics.panels import Panel, make_panels
from sortal.domains.forensics.provenance import generator_tags, read_credentials, read_metadata
from sortal.domains.forensics.references import ReferenceMatch, References

_MEANINGS = {
    "compression": "This part lacks the earlier JPEG compression that the rest went through.",
    "block_grid": "This part has JPEG blocks that are out of step with the rest.",
    "noise": "This part has other noise and camera traces than the rest.",
}
_LEAST_CHANGED_SHARE = 0.0005
_LARGE_PIXELS = 16_000_000
_ONE_LARGE_AT_A_TIME = Lock()

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Clue:
    """Something to look into, which may have an innocent cause."""

    cue: str
    strength: float
    """From 1 up."""
    detail: str
    boxes: tuple[Box, ...] = ()
    """Left, top, right and bottom in the upright picture."""


@dataclass(frozen=True)
class Examination:
    path: str
    error: str | None = None
    findings: list[Clue] = field(default_factory=list)
    """The strongest first. None is no sign that a picture is authentic."""
    sha256: str | None = None
    format: str | None = None
    size: tuple[int, int] = (0, 0)
    metadata: dict[str, str] = field(default_factory=dict, repr=False)
    credentials: dict[str, str] = field(default_factory=dict, repr=False)
    jpeg_tables: list[list[int]] = field(default_factory=list, repr=False)
    matches: list[dict[str, Any]] = field(default_factory=list, repr=False)
    heat: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)), repr=False)
    """From 0 to 1, for each 8 × 8 cell. A finding gives a half or more."""
    views: list[Panel] = field(default_factory=list, repr=False)

    @property
    def suspicion(self) -> float:
        """For ranking pictures; it is not a probability."""
        strength = max((clue.strength for clue in self.findings), default=0)
        hottest = float(self.heat.max())
        return round(max(strength / (1 + strength), hottest if strength else min(hottest, 0.49)), 3)

    def heat_map(self) -> Image.Image:
        return heat_image(self.heat, self.size)

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name not in ("heat", "views")}
        return plain | {"findings": list(map(asdict, self.findings)), "suspicion": self.suspicion}


def examine(example: Example, references: References | None = None) -> Examination:
    try:
        content = picture_content(example)
        width, height = picture_header(content)[0]
        with _ONE_LARGE_AT_A_TIME if width * height > _LARGE_PIXELS else nullcontext():
            return _examine(example, content, references)
    except UnreadableError as error:
        return Examination(example.name, str(error))


def _examine(example: Example, content: Content, references: References | None) -> Examination:
    picture, identity = decode_whole(content), digest(content)
    traces, metadata = measure_traces(picture), read_metadata(picture.header)
    credentials = read_credentials(content) if isinstance(content, bytes) else {}
    matches = references.matches(picture, identity, example.source) if references else []
    clues = [
        *_pixel_clues(traces),
        *_file_clues(metadata, credentials),
        *_reference_clues(matches, picture),
    ]
    return Examination(
        path=example.name,
        findings=sorted(clues, key=lambda clue: -clue.strength),
        sha256=identity.hex() if isinstance(content, bytes) else None,
        format=getattr(picture.header, "format", None),
        size=picture.size,
        metadata=metadata,
        credentials=credentials,
        jpeg_tables=list(map(list, getattr(picture.header, "quantization", {}).values())),
        matches=[
            {"path": m.path, "identical": m.identical, "changed_share": round(m.changed_share, 4)}
            for m in matches
        ],
        heat=traces.heat,
        views=make_panels(traces, matches),
    )


def _pixel_clues(traces: TraceMaps) -> Iterator[Clue]:
    for copy in traces.copies:
        degrees = abs(copy.degrees)
        changes = [
            *["mirrored"] * copy.mirrored,
            *[f"turned by {degrees:.0f}°"] * (degrees >= 1 and not copy.mirrored),
            *[f"scaled by {max(copy.scale, 1 / copy.scale):.2f}"] * (abs(copy.scale - 1) >= 0.02),
        ]
        how = f" ({', '.join(changes)})" if changes else ""
        boxes = tuple(_box(traces.upright(part), CELL) for part in (copy.here, copy.there))
        yield Clue("copy_move", 3.0, f"These two parts are copies of each other{how}.", boxes)
    for cue, meaning in _MEANINGS.items():
        if (values := traces.maps[cue]).max() >= 1:
            box = _box(_around_peak(values), CELL)
            yield Clue(cue, round(float(values.max()), 2), meaning, (box,))


def _file_clues(metadata: dict[str, str], credentials: dict[str, str]) -> Iterator[Clue]:
    tags = generator_tags(metadata) + [f"C2PA {name}" for name in generator_tags(credentials)]
    if tags:
        yield Clue("generator", 3.0, f"Its tags speak of an image generator: {', '.join(tags)}.")
    if credentials.get("state") == "Invalid":
        detail = f"Its content credentials do not check out: {credentials.get('problems')}."
        yield Clue("credentials", 3.0, detail)


def _reference_clues(matches: list[ReferenceMatch], picture: Picture) -> Iterator[Clue]:
    for match in matches:
        if match.changed_share >= _LEAST_CHANGED_SHARE:
            gap = ndimage.uniform_filter(match.difference, 7)
            box = _box(_around_peak(gap.clip(max=2), 0.4), picture.size[1] / len(gap))
            detail = f"{match.changed_share:.1%} of it differs from its near copy {match.path}."
            yield Clue("reference", 4.0, detail, (box,))


def _around_peak(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    parts = ndimage.label(values >= share * values.max())[0]
    return np.asarray(parts == parts[peak_of(ndimage.uniform_filter(values * (parts > 0), 3))])


def _box(region: np.ndarray, scale: float) -> Box:
    ((rows, columns),) = ndimage.find_objects(region.astype(np.uint8))
    left, top, right, bottom = (
        round(scale * edge) for edge in (columns.start, rows.start, columns.stop, rows.stop)
    )
    return left, top, right, bottom
