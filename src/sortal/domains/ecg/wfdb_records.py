"""WFDB records on the local disk, read a stretch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sortal.core.data.sources import Recorded, Source, Unavailable
from sortal.core.errors import UnreadableError, needing_extra, some

HEADER_SUFFIX = ".hea"
AAMI_CLASSES = {
    symbol: name
    for name, symbols in {"N": "NLRejB", "S": "AaJSn", "V": "VEr", "F": "F", "Q": "/fQ?"}.items()
    for symbol in symbols
}
"""Beat annotations in the five classes of ANSI/AAMI EC57."""

_BYTES_PER_SAMPLE = {"8": 1, "80": 1, "212": 1.5, "16": 2, "61": 2, "160": 2, "24": 3, "32": 4}


@dataclass(frozen=True)
class BeatAnnotations:
    beats: np.ndarray
    """Sample numbers."""
    classes: list[str]
    rhythms: list[tuple[int, str]]
    """The sample at which each rhythm starts, and its name."""


class WfdbRecord:
    """Failures are UnreadableError, with the cause."""

    def __init__(self, source: Source) -> None:
        if isinstance(source, Unavailable):
            raise UnreadableError(source.cause)
        if not isinstance(source, Path):
            raise UnreadableError("WFDB records are read from a folder; unpack the archive")
        # wfdb would open a cloud address, or a chain of them joined by '::'.
        self._base = source.absolute().with_suffix("")
        if "::" in str(self._base) or not self._file(HEADER_SUFFIX).is_file():
            raise UnreadableError("no such WFDB record, or its path holds '::'")
        with _wfdb("the header") as wfdb:
            header = wfdb.rdheader(str(self._base), rd_segments=True)
            self.leads: list[str] = [str(name) for name in header.sig_name or ()]
            self.rate = float(header.fs)
            self.length = int(header.sig_len or wfdb.rdrecord(str(self._base)).sig_len)
        if not self.leads or not self.length or not 0 < self.rate <= 1e6:
            raise UnreadableError("the header names no signal, length or sampling rate")
        if not hasattr(header, "segments"):
            self._check_files(header)

    def _file(self, suffix: str) -> Path:
        return self._base.with_name(self._base.name + suffix)

    def _check_files(self, header: Any) -> None:
        for name in set(header.file_name):
            path = self._base.with_name(name)
            if not path.is_file():
                raise UnreadableError(f"its signal file {name} is missing")
            formats = [
                f for f, own in zip(header.fmt, header.file_name, strict=True) if own == name
            ]
            needed = int(self.length * sum(_BYTES_PER_SAMPLE.get(one, 0) for one in formats))
            if (size := path.stat().st_size) < needed:
                raise UnreadableError(f"{name} is cut off: it has {size:,} of {needed:,} bytes")

    def channels(self, leads: Sequence[str]) -> list[int]:
        own = [name.casefold() for name in self.leads]
        if missing := [lead for lead in leads if lead.casefold() not in own]:
            raise UnreadableError(
                f"lacks lead {some(missing)}; it has {some(self.leads, 15)} (see --leads)"
            )
        return [own.index(lead.casefold()) for lead in leads]

    def read(self, channels: list[int], start: int, stop: int) -> np.ndarray:
        """Physical values (channels, steps); NaN where the recorder had none."""
        with _wfdb("the signal") as wfdb:
            return np.asarray(wfdb.rdrecord(str(self._base), start, stop, channels).p_signal.T)

    def annotations(self, suffix: str) -> BeatAnnotations | None:
        if not self._file(f".{suffix}").is_file():
            return None
        with _wfdb(f"the .{suffix} file") as wfdb:
            found = wfdb.rdann(str(self._base), suffix)
        if found.fs and abs(found.fs / self.rate - 1) > 0.001:
            raise UnreadableError(
                f"the header's sampling rate is {self.rate:g} Hz, "
                f"but its annotations were made at {found.fs:g} Hz"
            )
        marks = list(zip(found.sample.tolist(), found.symbol, found.aux_note, strict=True))
        beats = {
            at: AAMI_CLASSES[symbol]
            for at, symbol, _ in sorted(marks, key=lambda mark: mark[0])
            if symbol in AAMI_CLASSES and 0 <= at < self.length
        }
        rhythms = [(at, note.strip("(\0 ")) for at, _, note in marks if note.startswith("(")]
        return BeatAnnotations(np.array(list(beats), dtype=int), list(beats.values()), rhythms)


class MemoryRecord(WfdbRecord):
    """Its leads have no names, and are taken in the model's order."""

    def __init__(self, recorded: Recorded) -> None:
        self._samples = np.atleast_2d(np.asarray(recorded.samples, dtype=float))
        self.rate, self.length = recorded.rate, self._samples.shape[-1]
        if self._samples.ndim != 2 or self.length < 2 or not 1 <= self.rate <= 1e6:
            raise UnreadableError("give samples as (leads, steps), and their rate in Hz")

    def channels(self, leads: Sequence[str]) -> list[int]:
        if len(leads) != len(self._samples):
            raise UnreadableError(
                f"has {len(self._samples)} leads; the model takes {some(leads, 15)}"
            )
        return list(range(len(leads)))

    def read(self, channels: list[int], start: int, stop: int) -> np.ndarray:
        part = self._samples[channels, start:stop]
        return np.where(abs(part) < 1e30, part, np.nan)

    def annotations(self, suffix: str) -> None:
        return None


def open_record(source: Source) -> WfdbRecord:
    return MemoryRecord(source) if isinstance(source, Recorded) else WfdbRecord(source)


def encode_annotations(samples: list[int], labels: list[str]) -> bytes:
    """The content of a WFDB annotation file for these beats."""
    with _wfdb("the annotations") as wfdb, TemporaryDirectory() as folder:
        wfdb.wrann("beats", "out", np.array(samples), labels, write_dir=folder)
        return Path(folder, "beats.out").read_bytes()


@contextmanager
def _wfdb(part: str) -> Iterator[Any]:
    with needing_extra("ecg", "Reading WFDB records"):
        import wfdb
    try:
        yield wfdb
    except Exception as error:  # wfdb passes on whatever its parsers raise.
        raise UnreadableError(f"{part} is damaged or cannot be used ({error})") from error
