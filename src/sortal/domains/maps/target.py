"""The target type of a model that gives each pixel a class, and its input spec."""

from dataclasses import dataclass
from typing import ClassVar

from sortal.core.model.specs import PictureSpec
from sortal.core.scoring.targets import OneLabel
from sortal.domains.maps.windows import View


class ClassPerPixel(OneLabel):
    """Each pixel is a row, with one label."""

    name = "pixels"


PIXELS = ClassPerPixel()


@dataclass(frozen=True, kw_only=True)
class PixelSpec(PictureSpec):
    """A picture that is resized by `scale`, and given to the graph in windows of about `size`."""

    reader: ClassVar[str] = "pixels"

    scale: float
    patch: int
    ground: float | None = None
    """Metres for each working pixel. It replaces `scale` for a picture whose own are known."""

    def view(self, pixel_size: float | None) -> View:
        on_ground = pixel_size and self.ground and pixel_size / self.ground
        return View(on_ground or self.scale, self.patch)
