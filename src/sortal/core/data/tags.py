"""What a picture's file says of itself, apart from its pixels."""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from PIL import ExifTags, Image

Tag = ExifTags.Base


def read_tags(header: Image.Image | None) -> dict[str, Any]:
    """Format, JPEG tables, camera, software, date, time and position, where the file has them."""
    if header is None:
        return {}
    tags: dict[str, Any] = {"format": header.format or "", "mode": header.mode}
    if tables := getattr(header, "quantization", None):
        tags["jpeg_tables"] = hashlib.sha256(repr(sorted(tables.items())).encode()).hexdigest()[:12]
    with suppress(Exception):  # Broken EXIF is common, and no reason to lose the picture.
        exif = header.getexif()
        detail = exif.get_ifd(ExifTags.IFD.Exif)
        tags["camera"] = _text(exif.get(Tag.Make), exif.get(Tag.Model))
        tags["serial"] = _text(detail.get(Tag.BodySerialNumber))
        tags["software"] = _text(exif.get(Tag.Software))
        taken = _text(detail.get(Tag.DateTimeOriginal) or exif.get(Tag.DateTime))
        tags["date"], tags["time"] = taken[:10], _seconds(taken)
        tags["gps"] = _position(exif.get_ifd(ExifTags.IFD.GPSInfo))
    return {name: value for name, value in tags.items() if value}


def _text(*values: Any) -> str:
    return " ".join(str(value).strip("\0 ") for value in values if value)[:100]


def _seconds(taken: str) -> int | None:
    """Seconds since 1970 by the camera's own clock."""
    try:
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", taken)[:6])
        return int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
    except ValueError:  # Cameras whose clock was never set write zeros or blanks.
        return None


def _position(gps: dict[int, Any]) -> list[float] | None:
    """Latitude and longitude in degrees."""
    if ExifTags.GPS.GPSLatitude not in gps or ExifTags.GPS.GPSLongitude not in gps:
        return None
    latitude, longitude = (
        sum(float(part) / 60**power for power, part in enumerate(gps[tag]))
        * (-1 if gps.get(tag - 1) in ("S", "W") else 1)
        for tag in (ExifTags.GPS.GPSLatitude, ExifTags.GPS.GPSLongitude)
    )
    # Cameras without a fix write zeros, or 0/0.
    is_real = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return [latitude, longitude] if is_real else None
