"""What every export is first read into, and the parts that its readers share."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from sortal.core.data.dataset import Part
from sortal.core.data.drawings import Bounds, Point, Polygon, Region, Shape, bounds_of, corners
from sortal.core.data.labels import clean_label
from sortal.core.data.listing import FileEntry
from sortal.core.data.sources import read_bytes
from sortal.core.data.tables import cell_text, decode_text
from sortal.core.errors import SortalError, UnreadableError

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What reaching into a document of the wrong form raises."""

_SAMPLED = 24
_FARTHEST = 1e7


@dataclass
class Sheet:
    """What one file says of one picture, in the file's own units."""

    origin: FileEntry
    named: str
    """What it calls the picture."""
    picture: FileEntry | None
    part: Part = ""
    """Where the export itself says so. Otherwise the folders do."""
    frame: tuple[float, float] | None = None
    """The width and height that it claims for the picture."""
    is_relative: bool = False
    """Whether its coordinates are shares of the upright picture, and not pixels."""
    regions: list[Region] = field(default_factory=list)
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Labels of the whole picture, by the question that they answer."""
    faults: list[str] = field(default_factory=list)
    is_done: bool = True
    """False if it was skipped, or not yet looked at."""

    def numbered_lines(self) -> list[tuple[int, str]]:
        """Those of its own file that hold anything."""
        lines = []
        with self.reading("the text"):
            lines = [line.strip() for line in text_of(self.origin).splitlines()]
        return [(number, line) for number, line in enumerate(lines, 1) if line]

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """One bad shape costs that shape alone, and is named."""
        try:
            yield
        except UnreadableError as error:
            self.faults.append(f"{what} of {self.origin.name}: {error}")
        except MALFORMED:
            self.faults.append(f"{what} of {self.origin.name} is incomplete or malformed")


def text_of(entry: FileEntry) -> str:
    content = read_bytes(entry.source)
    try:
        return content.decode("utf-8-sig")  # Guessing would be slow for a file per picture.
    except UnicodeDecodeError:
        try:
            return decode_text(content, entry.name)
        except SortalError as error:
            raise UnreadableError("it is not text") from error


def lines_of(entry: FileEntry) -> list[str]:
    """For a look at a file that may be anything."""
    try:
        return [line.strip() for line in text_of(entry).splitlines() if line.strip()]
    except UnreadableError:
        return []


def json_of(entry: FileEntry) -> Any:
    try:
        return json.loads(text_of(entry))
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"it is not valid JSON ({error})") from error


def xml_of(entry: FileEntry) -> Element:
    """Entities are how XML reads other files or fills the memory, and no tool writes them."""

    def refuse(*_: object) -> NoReturn:
        raise UnreadableError("it declares XML entities, which are not read")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse
    try:
        parser.Parse(text_of(entry).lstrip(), True)
    except expat.ExpatError as error:
        raise UnreadableError(f"it is not valid XML ({error})") from error
    return builder.close()


def mentions(entry: FileEntry, *words: str) -> bool:
    """Whether it holds them all: far quicker than parsing, and true of a damaged file too."""
    try:
        content = read_bytes(entry.source)
    except UnreadableError:
        return False
    return all(word.encode() in content for word in words)


def sampled(entries: Sequence[FileEntry]) -> Sequence[FileEntry]:
    """A few from all over, to tell the format of files that come one per picture."""
    return entries[:: len(entries) // _SAMPLED + 1]


def numbers(values: Iterable[Any]) -> list[float]:
    found = [float(value) for value in values]
    if not all(abs(number) < _FARTHEST for number in found):  # NaN fails too.
        raise ValueError("not a coordinate")
    return found


def paired(values: Iterable[Any]) -> Polygon:
    """From x, y, x, y and so on."""
    flat = numbers(values)
    return tuple(zip(flat[::2], flat[1::2], strict=True))


def frame_of(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools write 0, or nothing, for a size that they do not know."""
    try:
        across, down = numbers((width, height))
    except MALFORMED:
        return None
    return (across, down) if min(across, down) >= 1 else None


def labels_of(*names: Any) -> tuple[str, ...]:
    texts = (cell_text(name) for name in names)
    return tuple(dict.fromkeys(label for text in texts for label in clean_label(text)))


def box_region(labels: tuple[str, ...], bounds: Bounds) -> Region:
    return Region(labels, "box", bounds, (corners(bounds),))


def drawn_region(labels: tuple[str, ...], kind: Shape, *polygons: Polygon) -> Region:
    if kind == "outline" and min(map(len, polygons)) < 3:
        raise UnreadableError("its outline has under three corners")
    return Region(labels, kind, bounds_of(point for one in polygons for point in one), polygons)


def ellipse(middle: Point, across: float, down: float) -> Polygon:
    angles = (math.tau * step / 64 for step in range(64))
    return tuple((middle[0] + across * math.cos(a), middle[1] + down * math.sin(a)) for a in angles)


def rotated(polygon: Polygon, pivot: Point, radians: float) -> Polygon:
    """Clockwise, as the picture is seen."""
    cos, sin = math.cos(radians), math.sin(radians)
    offsets = ((x - pivot[0], y - pivot[1]) for x, y in polygon)
    return tuple((pivot[0] + x * cos - y * sin, pivot[1] + x * sin + y * cos) for x, y in offsets)
