"""Input specs: the part of reading that ONNX cannot do. Training and use share this code."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from sortal.core.data.dataset import BOX_COLUMNS, POSITION_COLUMNS, Cutting, Example, Kind
from sortal.core.data.depth import Levels
from sortal.core.data.inputs import as_sequence, expand_inputs, is_one_picture
from sortal.core.data.pictures import Picture, decode_picture, picture_content
from sortal.core.data.samples import Decoding
from sortal.core.data.sources import Content
from sortal.core.data.tiles import Boxes, Tiling, cut_pictures
from sortal.core.data.video import FRAME_COLUMNS, with_frames
from sortal.core.lazy import resolve
from sortal.core.model.runtime import Feeds, UnfamiliarFeeds

READERS = {
    "picture": "core.model.specs:PictureSpec",
    "signal": "core.model.signal_specs:SignalSpec",
    "windows": "core.model.window_specs:WindowSpec",
    "sound": "core.model.sound_specs:SoundSpec",
    "record": "domains.ecg.record_specs:RecordSpec",
    "beats": "domains.ecg.record_specs:BeatsSpec",
    "pixels": "domains.maps.target:PixelSpec",
    "ela": "domains.forensics.ela_spec:ErrorLevelSpec",
    "traces": "domains.forensics.trace_spec:TraceSpec",
}
"""A model loads only its own, which keeps start-up short."""
_BOX_INPUTS = "core.data.annotations.box_inputs:box_inputs"


class InputSpec(Protocol):
    reader: ClassVar[str]
    kind: ClassVar[Kind]

    @property
    def batch(self) -> int:
        """How many inputs a core takes at once."""

    @property
    def cutting(self) -> Cutting | None: ...

    @property
    def details(self) -> tuple[str, ...]:
        """The columns that say where in its file an example lies."""

    def examples(self, inputs: Any) -> Iterator[Example]:
        """What the user gave to `predict`, as one example per answer."""

    def read(self, example: Example) -> Feeds:
        """The graph's inputs for one example. Raises UnreadableError."""

    def read_to_show(self, example: Example) -> tuple[Feeds, np.ndarray]:
        """The same, with the pixels or samples that a person would know the example by."""


@dataclass(frozen=True)
class PictureSpec:
    """One RGB picture of any size, as bytes."""

    reader: ClassVar[str] = "picture"
    kind: ClassVar[Kind] = "picture"
    batch: ClassVar[int] = 1
    reads_stored_colours: ClassVar[bool] = False
    """Whether it needs the pixels as they were saved, so that no colour profile is applied."""

    size: int
    """The side that the graph resizes to."""
    levels: Levels = field(default_factory=dict)
    cutting: Tiling | Boxes | None = None
    frames_per_second: float | None = None
    """Set for one call, where videos are among its inputs."""
    # As in Decoding. A file of format 1 lacks them, and is read by these defaults.
    bands: Sequence[int] = ()
    srgb: bool = False
    fixed_scale: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.cutting, dict):  # As the model file stores it.
            object.__setattr__(self, "cutting", Tiling(**self.cutting) if self.cutting else Boxes())

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.levels, self.bands, self.srgb, self.fixed_scale)

    def with_decoding(self, decoding: Decoding) -> Self:
        srgb = decoding.srgb and not self.reads_stored_colours
        return replace(self, **vars(replace(decoding, srgb=srgb)))

    @property
    def details(self) -> tuple[str, ...]:
        frames = FRAME_COLUMNS if self.frames_per_second else ()
        if isinstance(self.cutting, Boxes):
            return (*frames, *BOX_COLUMNS)
        return (*frames, *BOX_COLUMNS, *POSITION_COLUMNS) if self.cutting else frames

    def examples(self, inputs: Any) -> Iterator[Example]:
        is_single = (lambda array: array.ndim <= 3) if self.bands else is_one_picture
        expand = resolve(_BOX_INPUTS) if isinstance(self.cutting, Boxes) else expand_inputs
        examples: Iterator[Example] = expand(as_sequence(inputs, is_single))
        if self.frames_per_second:
            examples = with_frames(examples, self.frames_per_second)
        return cut_pictures(examples, self.cutting) if self.cutting else examples

    def decode(self, content: Content) -> Picture:
        # With twice the pixels it needs, the graph's filter hides how they were reduced.
        return decode_picture(content, 2 * self.size, self.decoding)

    def feeds(self, picture: Picture) -> Feeds:
        inputs = self.graph_inputs(picture)
        return UnfamiliarFeeds(inputs) if picture.is_off_scale else inputs

    def graph_inputs(self, picture: Picture) -> Feeds:
        return {"picture": picture.pixels}

    def read(self, example: Example) -> Feeds:
        return self.read_to_show(example)[0]

    def read_to_show(self, example: Example) -> tuple[Feeds, np.ndarray]:
        picture = self.decode(picture_content(example))
        return self.feeds(picture), picture.pixels


def spec_to_json(spec: Any) -> dict[str, Any]:
    return {"reader": spec.reader, **asdict(spec)}


def spec_from_json(stored: dict[str, Any]) -> InputSpec:
    settings = dict(stored)
    reader = settings.pop("reader")
    # The graph takes a record's windows as any signal, so the file calls both that.
    is_record = reader == "signal" and settings["cutting"]
    spec: InputSpec = resolve(READERS["record" if is_record else reader])(**settings)
    return spec
