"""The reader of `traces`: the picture at full resolution, with maps of its forensic cues."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sortal.core.data.pictures import Picture
from sortal.core.data.sources import Content
from sortal.core.model.runtime import Feeds
from sortal.core.model.specs import PictureSpec
from sortal.domains.forensics.cues.cells import CELL
from sortal.domains.forensics.cues.trace_maps import CUES, LEAST_SIDE, decode_whole, measure_traces


@dataclass(frozen=True)
class TraceSpec(PictureSpec):
    reader: ClassVar[str] = "traces"
    reads_stored_colours: ClassVar[bool] = True

    def decode(self, content: Content) -> Picture:
        picture = decode_whole(content, self.decoding)
        lacking = [(0, max(LEAST_SIDE - side, 0)) for side in picture.pixels.shape[:2]]
        if not np.any(lacking):
            return picture
        return replace(picture, pixels=np.pad(picture.pixels, [*lacking, (0, 0)], "symmetric"))

    def graph_inputs(self, picture: Picture) -> Feeds:
        return {"picture": whole_cells(picture.pixels), "cues": cue_bytes(picture)}


def whole_cells(pixels: np.ndarray) -> np.ndarray:
    height, width = (side // CELL * CELL for side in pixels.shape[:2])
    return np.ascontiguousarray(pixels[:height, :width])


def cue_bytes(picture: Picture) -> np.ndarray:
    """(rows, columns, cues), where 128 is a finding."""
    maps = measure_traces(picture).maps
    strengths = np.stack([maps[cue] for cue in CUES], axis=-1)
    return np.asarray(255 * strengths / (1 + strengths), dtype=np.uint8)
