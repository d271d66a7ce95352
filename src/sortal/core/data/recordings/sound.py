"""Sound files, read by libsndfile. All their channels are mixed into one."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from sortal.core.data.recordings.recording import Hints, Recording, Stretch
from sortal.core.data.sources import FileSource, read_bytes
from sortal.core.errors import UnreadableError

SOUND_CHANNELS = ("sound",)
_STRETCH_VALUES = 2**19
_UNKNOWN_LENGTH = 2**62
_UNCLOSED = (8).to_bytes(4, "little")


class SoundRecording(Recording):
    channels = SOUND_CHANNELS
    rate: float

    def __init__(self, source: FileSource, name: str, hints: Hints) -> None:
        self.source = source
        with _opened(source) as file:
            self.rate, self._frames = file.samplerate, file.frames
            self.facts = {
                "format": f"{file.format} {file.subtype}",
                "rate": file.samplerate,
                "channels": file.channels,
            }
        if not self._frames and (content := read_bytes(source)).startswith(b"RIFF"):
            # A WAV file that was never closed calls itself empty. So marked, it is read whole.
            self.source, self._frames = content[:4] + _UNCLOSED + content[8:], _UNKNOWN_LENGTH
        if self._frames >= _UNKNOWN_LENGTH:  # A recorder that lost power never wrote it down.
            self._frames = sum(map(len, self.stretches([0])))
        if not self._frames:
            raise UnreadableError("holds no sound")

    @property
    def seconds(self) -> float:
        return float(self._frames / self.rate)

    def stretches(self, channels: Sequence[int]) -> Iterator[Stretch]:
        with _opened(self.source) as file:
            start, size = 0, _STRETCH_VALUES // file.channels
            weights = np.full(file.channels, 1 / file.channels, np.float32)
            while len(block := file.read(size, "float32", always_2d=True)):
                mixed = np.einsum("ij,j->i", block, weights)[None]
                yield Stretch(mixed, start / self.rate, (start := start + len(block)) / self.rate)


class _Stream(io.BufferedReader):
    """A damaged header may point before the file's start, and libsndfile cannot take an error."""

    def seek(self, target: int, whence: int = 0, /) -> int:
        with suppress(OSError, ValueError):
            super().seek(target, whence)
        return self.tell()


def _stream(source: FileSource) -> _Stream:
    if isinstance(source, Path) and source.is_file():
        return _Stream(io.FileIO(source))
    return _Stream(io.BytesIO(read_bytes(source)))


@contextmanager
def _opened(source: FileSource) -> Iterator[Any]:
    import soundfile

    try:
        with _stream(source) as stream, soundfile.SoundFile(stream) as file:
            yield file
    except OSError as error:
        raise UnreadableError((error.strerror or str(error)).lower()) from error
    except soundfile.LibsndfileError as error:
        raise UnreadableError(
            f"is damaged, or is no WAV, FLAC, OGG or MP3 file ({error.error_string.rstrip('.')})"
        ) from error
