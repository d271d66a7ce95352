"""Where an example's content is: a file, a member of a zip archive, or memory."""

import hashlib
import stat
import zipfile
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from sortal.core.data.recordings.recording import Recording
from sortal.core.errors import TOO_LARGE, UnreadableError

MAX_FILE_BYTES = 2 * 2**30


@dataclass(frozen=True)
class ZipMember:
    """A file inside an open archive. It is read in place, never unpacked to disk."""

    archive: zipfile.ZipFile
    info: zipfile.ZipInfo

    def __reduce__(self) -> tuple[Any, ...]:
        return _member, (Path(self.archive.filename or "").absolute(), self.info)


def _member(path: Path, info: zipfile.ZipInfo) -> ZipMember:
    return ZipMember(_archive(path, path.stat().st_mtime_ns), info)


@lru_cache(4)
def _archive(path: Path, _version: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path, metadata_encoding="utf-8")


@dataclass(frozen=True)
class Unavailable:
    """Stands for an example that is known to be unusable, so that it is named with the others."""

    cause: str


@dataclass(frozen=True, slots=True)
class Signal:
    samples: np.ndarray
    """Finite float32 values (channels, steps)."""
    channels: tuple[str, ...] = ()
    """The channels' names, where they have any."""
    step: float | None = None
    """The time between samples, where the file has a column of times."""
    context: np.ndarray | None = None
    """Numbers that go with it, such as a beat's R-R intervals."""


@dataclass(frozen=True)
class Recorded:
    """A recording in memory, for a model that cuts records: (leads, steps) at `rate` Hz."""

    samples: np.ndarray
    rate: float


class Lazy(ABC):
    """Pixels that are worked out only when they are needed."""

    @abstractmethod
    def content(self) -> np.ndarray: ...


FileSource: TypeAlias = Path | ZipMember | bytes
Content: TypeAlias = bytes | np.ndarray | Image.Image
Source: TypeAlias = Path | ZipMember | Unavailable | Signal | Recorded | Recording | Lazy | Content


def read_content(source: Source) -> Content:
    """A file's bytes; what is in memory already comes back as it is."""
    if isinstance(source, Unavailable):
        raise UnreadableError(source.cause)
    if isinstance(source, Lazy):
        return source.content()
    if isinstance(source, Signal | Recorded | Recording):
        raise UnreadableError("a signal, where a picture is needed")
    return read_bytes(source) if isinstance(source, Path | ZipMember) else source


def read_bytes(source: FileSource) -> bytes:
    """The whole of a regular file of bounded size."""
    if isinstance(source, bytes):
        return source
    try:
        if isinstance(source, ZipMember):
            _check_size(source.info.file_size)
            return source.archive.read(source.info)
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise UnreadableError("not a regular file")
        _check_size(status.st_size)
        return source.read_bytes()
    except FileNotFoundError as error:
        raise UnreadableError("no such file, or a link to nothing") from error
    except OSError as error:
        raise UnreadableError((error.strerror or str(error)).lower()) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UnreadableError(f"cannot be read: {error}") from error


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError(f"{TOO_LARGE} {MAX_FILE_BYTES // 2**30} GB for a file")


def digest(content: Content) -> bytes:
    """A fingerprint that is equal for byte-identical content."""
    if isinstance(content, bytes):
        return hashlib.sha256(content).digest()
    if isinstance(content, Image.Image):
        form: object = (
            content.mode,
            content.size,
            content.getpalette(),
            content.getexif().get(274),
        )
    else:
        form = (content.dtype.str, content.shape)
    return hashlib.sha256(repr(form).encode() + content.tobytes()).digest()
