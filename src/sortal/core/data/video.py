"""Frames of a video file or a camera."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from sortal.core.data.dataset import Example, Place
from sortal.core.data.pictures import UNSUPPORTED_SUFFIXES
from sortal.core.data.sources import Unavailable
from sortal.core.errors import needing_extra

FRAME_COLUMNS = ("time", "frame")
_CAMERA = re.compile(r"camera:(\d{1,3})")
_MATROSKA, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def is_video(name: Any) -> bool:
    """A video file's name, or camera:0."""
    if not isinstance(name, str | PurePath):
        return False
    suffix = PurePath(name).suffix.lower()
    return bool(_CAMERA.fullmatch(str(name))) or UNSUPPORTED_SUFFIXES.get(suffix) == "video"


def with_frames(examples: Iterable[Example], per_second: float) -> Iterator[Example]:
    for example in examples:
        if is_video(example.name) and isinstance(example.source, Path):
            yield from _frames(example, example.source, per_second)
        else:
            yield example


def _frames(video: Example, path: Path, per_second: float) -> Iterator[Example]:
    # A file may be a playlist of addresses, which FFmpeg would fetch.
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "protocol_whitelist;file"
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    with needing_extra("video", "Reading video"):
        import cv2

    camera = _CAMERA.fullmatch(video.name)
    if not camera and not path.is_file():
        yield replace(video, source=Unavailable("no such file"))
        return
    capture = (
        cv2.VideoCapture(int(camera[1]))
        if camera
        else cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    )
    promised, rate = 0.0, 0.0
    if not camera:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 leaves it off.
        promised, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    started, due, seconds = time.monotonic(), 0.0, 0.0
    try:
        for frame in count():
            if not capture.grab():
                break
            seconds = (
                time.monotonic() - started if camera else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            )
            if seconds >= due - 1e-4 and (pixels := capture.retrieve()[1]) is not None:
                due = (int(seconds * per_second + 1e-3) + 1) / per_second
                place = Place(time=round(seconds, 3), frame=frame)
                yield replace(video, source=pixels[..., ::-1], place=place)
    finally:
        capture.release()
    if frame == 0:
        yield replace(video, source=Unavailable("cannot be opened as a video or camera"))
    # Where the frame rate varies, the count is only the duration times a nominal rate.
    elif max(frame, seconds * rate) < 0.9 * promised - 2 and not _ends_as_declared(path):
        yield replace(
            video, source=Unavailable(f"is cut off after frame {frame} of {promised:.0f}")
        )


def _ends_as_declared(path: Path) -> bool:
    """Whether a file is whole whose frames are not counted: its sound may outlast its pictures."""
    with path.open("rb") as file:
        start, size = file.read(256), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 256))
        if not any(file.read()):  # Room was set aside for a download that broke off.
            return False
    if start.startswith(_MATROSKA) and (segment := start.partition(_MATROSKA_SEGMENT)[2]):
        width = 9 - segment[0].bit_length()  # Its leading zeros say how long the number is.
        length = int.from_bytes(segment[:width]) & (2 ** (7 * width) - 1)
        return len(start) - len(segment) + width + length <= size
    # An MPEG stream declares nothing; its duration is that of what is there.
    return path.suffix.lower() in (".mts", ".mpg", ".mpeg")
