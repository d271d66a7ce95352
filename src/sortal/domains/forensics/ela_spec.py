"""The reader of `ela-efficientnet`."""

from dataclasses import dataclass
from typing import ClassVar

from sortal.core.data.pictures import Picture, decode_picture
from sortal.core.data.sources import Content
from sortal.core.model.runtime import Feeds
from sortal.core.model.specs import PictureSpec
from sortal.domains.forensics.cues.error_levels import error_levels


@dataclass(frozen=True)
class ErrorLevelSpec(PictureSpec):
    """The picture's error levels, taken at full resolution."""

    reader: ClassVar[str] = "ela"
    reads_stored_colours: ClassVar[bool] = True

    quality: int = 90
    gain: int = 12

    def decode(self, content: Content) -> Picture:
        return decode_picture(content, None, self.decoding)

    def graph_inputs(self, picture: Picture) -> Feeds:
        return {"picture": error_levels(picture.pixels, self.quality, self.gain)}
