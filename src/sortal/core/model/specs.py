"""Input specs: the part of reading that ONNX cannot do. Training and use share this code."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from sortal.core.data.dataset import BOX_COLUMNS, POSITION_COLUMNS, Cutting, Example, Kind
from sortal.core.data.depth import Levels
from sortal.core.data.inputs import as_sequence, expand_inputs, is_one_picture
from sortal.core.data.pictures import Picture, decode_picture, picture_content
from sortal.core.data.sources import Content
from sortal.core.data.tiles import Tiling, cut_pictures
from sortal.core.data.video import FRAME_COLUMNS, with_frames
from sortal.core.lazy import resolve
from sortal.core.model.runtime import Feeds

READERS = {
    "picture": "core.model.specs:PictureSpec",
    "signal": "core.model.signal_specs:SignalSpec",
    "record": "domains.ecg.record_specs:RecordSpec",
    "beats": "domains.ecg.record_specs:BeatsSpec",
    "ela": "domains.forensics.ela_spec:ErrorLevelSpec",
    "traces": "domains.forensics.trace_spec:TraceSpec",
}
"""A model loads only its own, which keeps start-up short."""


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

    size: int
    """The side that the graph resizes to."""
    levels: Levels = field(default_factory=dict)
    cutting: Tiling | None = None
    frames_per_second: float | None = None
    """Set for one call, where videos are among its inputs."""

    def __post_init__(self) -> None:
        if isinstance(self.cutting, dict):  # As the model file stores it.
            object.__setattr__(self, "cutting", Tiling(**self.cutting))

    @property
    def details(self) -> tuple[str, ...]:
        frames = FRAME_COLUMNS if self.frames_per_second else ()
        return (*frames, *BOX_COLUMNS, *POSITION_COLUMNS) if self.cutting else frames

    def examples(self, inputs: Any) -> Iterator[Example]:
        examples = expand_inputs(as_sequence(inputs, is_one_picture))
        if self.frames_per_second:
            examples = with_frames(examples, self.frames_per_second)
        return cut_pictures(examples, self.cutting) if self.cutting else examples

    def decode(self, content: Content) -> Picture:
        # With twice the pixels it needs, the graph's filter hides how they were reduced.
        return decode_picture(content, 2 * self.size, self.levels)

    def feeds(self, picture: Picture) -> Feeds:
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
