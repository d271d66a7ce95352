"""JPEGs that hold every row, and lack only the marker that should end them."""

import io
import re

from PIL import Image

from sortal.core.errors import UnreadableError

_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
_FRAMES, _SCAN = b"\xc0\xc1\xc2\xc9\xca", 0xDA
_FILLER = b"".join(bytes(range(37, 250, 3)) + bytes([0xFF, 0xD0 + n % 8]) for n in range(16))
"""Something other than grey, also after any restart marker that the decoder may be waiting for."""
_MOST_ZEROS = 64
_CUT_OFF = "the picture is damaged or cut off (its data ends early)"


def is_padded(content: bytes) -> bool:
    """A download that broke off may be filled up with zeros, which would decode as picture."""
    return content.endswith(bytes(_MOST_ZEROS)) and not content.rstrip(b"\0").endswith(_END)


def with_end_marker(content: bytes) -> bytes:
    """The file, properly ended. Raises UnreadableError if some of the picture is missing."""
    scans = _through_last_scan(content)
    if is_padded(scans):
        scans = scans.rstrip(b"\0")
    # The decoder makes up what is missing from what follows. If nothing is, that has no effect.
    plain, filled = (
        Image.open(io.BytesIO(scans + ending), formats=["JPEG"]).tobytes()
        for ending in (_END, _FILLER + _END)
    )
    if plain != filled:
        raise UnreadableError(_CUT_OFF)
    return scans + _END


def _through_last_scan(content: bytes) -> bytes:
    """Without any trailer. A scan must begin for the last bit of every coefficient."""
    place, lacking = 2, set[tuple[int, int]]()
    while found := _MARKER.search(content, place):
        start = found.end()
        place = start + int.from_bytes(content[start : start + 2])
        marker, body = content[start - 1], content[start + 2 : place]
        if place > len(content):
            break
        if marker in _FRAMES:
            lacking = {(component, index) for component in body[6::3] for index in range(64)}
        elif marker == _SCAN and not body[-1] & 15:
            first, last = body[-3:-1]
            lacking -= {(one, index) for one in body[1:-3:2] for index in range(first, last + 1)}
            if not lacking:
                after = _MARKER.search(content, place)
                return content[: after.start() if after else None].rstrip(b"\xff")
    raise UnreadableError(_CUT_OFF)
