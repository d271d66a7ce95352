"""From an export's coordinates to pixels of the picture as it is shown upright."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import ExifTags, Image

from sortal.core.data.annotations.sheets import Sheet
from sortal.core.data.drawings import Point, Region, Size
from sortal.core.data.pictures import picture_header, refuse_unsupported
from sortal.core.data.sources import read_content
from sortal.core.errors import UnreadableError, count, some
from sortal.core.workers import progress

_TURNS = {
    5: (Image.Transpose.TRANSPOSE, False, False),
    6: (Image.Transpose.ROTATE_270, True, False),
    7: (Image.Transpose.TRANSVERSE, True, True),
    8: (Image.Transpose.ROTATE_90, False, True),
}
"""By EXIF orientation: the turn, and whether x and y run backwards once they are swapped."""


@dataclass(frozen=True)
class Placed:
    size: Size
    regions: list[Region]


@dataclass(frozen=True)
class _Measured:
    size: Size
    orientation: int | None


def place_all(sheets: Sequence[Sheet]) -> tuple[list[Placed | str], list[str]]:
    """For each sheet its regions in pixels, or the cause why not; and notes on what was done."""
    measured = [_measure(sheet) for sheet in progress(sheets, "Reading annotations", len(sheets))]
    odd = [
        (sheet, one)
        for sheet, one in zip(sheets, measured, strict=True)
        if isinstance(one, _Measured) and sheet.frame not in (None, one.size)
    ]
    # Some tools draw on the upright picture, and yet write down the size of the stored one.
    frames_lie = sum(_fits(s, one.size) - _fits(s, s.frame or one.size) for s, one in odd) > 0
    placed = [
        one if isinstance(one, str) else _placed(sheet, one, frames_lie)
        for sheet, one in zip(sheets, measured, strict=True)
    ]
    fitted = [
        sheet.named
        for sheet, one in zip(sheets, placed, strict=True)
        if isinstance(one, Placed) and sheet.regions and sheet.frame not in (None, one.size)
    ]
    how = "fit the pictures as they are" if frames_lie else "were turned or scaled to fit"
    note = (
        f"The annotations give another size for {count(len(fitted), 'picture')} "
        f"({some(fitted, 2)}). Their shapes {how}."
    )
    return placed, [note] if fitted else []


def _measure(sheet: Sheet) -> _Measured | str:
    assert sheet.picture
    try:
        refuse_unsupported(sheet.picture.name)
        size, header = picture_header(read_content(sheet.picture.source))
    except UnreadableError as error:
        return str(error)
    if header is None or sheet.frame in (None, size):
        return _Measured(size, None)
    return _Measured(size, header.getexif().get(ExifTags.Base.Orientation))


def _fits(sheet: Sheet, size: tuple[float, float]) -> bool:
    across, down = (1.02 * side + 1 for side in size)
    return all(one.bounds[2] <= across and one.bounds[3] <= down for one in sheet.regions)


def _placed(sheet: Sheet, picture: _Measured, frames_lie: bool) -> Placed | str:
    width, height = size = picture.size
    frame = (1, 1) if sheet.is_relative else size if frames_lie else sheet.frame or size
    if frame == size or not sheet.regions:
        return Placed(size, sheet.regions)
    turn, x_back, y_back = None, False, False
    if not sheet.is_relative and not _same_shape(frame, size):
        if picture.orientation not in _TURNS or not _same_shape(frame[::-1], size):
            return (
                f"{sheet.origin.name} was drawn on {frame[0]:g} x {frame[1]:g} pixels, "
                f"but the picture has {width} x {height}"
            )
        turn, x_back, y_back = _TURNS[picture.orientation]

    def move(point: Point) -> Point:
        x, y = point[0] / frame[0], point[1] / frame[1]
        x, y = (x, y) if turn is None else (y, x)
        return (1 - x if x_back else x) * width, (1 - y if y_back else y) * height

    return Placed(size, [region.moved(move, turn) for region in sheet.regions])


def _same_shape(one: Sequence[float], other: Sequence[float]) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=0.02)
