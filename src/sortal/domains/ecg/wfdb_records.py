"""WFDB records on the local disk, read a stretch at a time."""

import re
import shutil
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sortal.core.data.sources import Recorded, Source, Unavailable
from sortal.core.errors import UnreadableError, needing_extra, some
from sortal.domains.ecg.headers import GAP, HEADER_SUFFIX
from sortal.domains.ecg.units import factor

AAMI_CLASSES = {
    symbol: name
    for name, symbols in {"N": "NLRejB", "S": "AaJSn", "V": "VEr", "F": "F", "Q": "/fQ?"}.items()
    for symbol in symbols
}
"""Beat annotations in the five classes of ANSI/AAMI EC57.

The escape beats e and j are N, as in the usual counts of MIT-BIH's DS1 and DS2. WFDB's bxb makes
them S, as it does n.
"""

_NAME_WITH_SUFFIX = re.compile(rb"\A((?:\s*#.*\n)*\s*[-\w]+)\.\w+(?=[ \t])")

_BYTES_PER_SAMPLE = {"8": 1, "80": 1, "212": 1.5, "16": 2, "61": 2, "160": 2, "24": 3, "32": 4}


@dataclass(frozen=True)
class BeatAnnotations:
    beats: np.ndarray
    """Sample numbers."""
    classes: list[str]
    rhythms: list[tuple[int, str]]
    """The sample at which each rhythm starts, and its name."""


@dataclass(frozen=True)
class _Segment:
    """A record that is not joined from others, and the frames that it fills of the whole."""

    base: Path
    header: Any
    start: int
    stop: int
    channels: dict[int, int]
    """For each of the whole record's channels that it has, its own."""


class WfdbRecord:
    """Failures are UnreadableError, with the cause.

    Where leads have several samples to a frame, `rate` and `length` are the fastest one's.
    """

    def __init__(self, source: Source) -> None:
        if isinstance(source, Unavailable):
            raise UnreadableError(source.cause)
        if not isinstance(source, Path):
            raise UnreadableError("WFDB records are read from a folder; unpack the archive")
        # wfdb would open a cloud address, or a chain of them joined by '::'.
        self._base = source.absolute().with_suffix("")
        if "::" in str(self._base) or not _file(self._base, HEADER_SUFFIX).is_file():
            raise UnreadableError("no such WFDB record, or its path holds '::'")
        with _wfdb("the header") as wfdb:
            with _as_wfdb_takes_it(self._base) as name:
                header = wfdb.rdheader(name)
            stored = _stored_parts(wfdb, self._base, header)
            first = stored[0][1]  # Where segments differ in their leads, it lists all.
            self.leads = _numbered(first.sig_name or ())
            self._segments = [
                _Segment(base, own, start, stop, self._channels_in(own, header))
                for base, own, start, stop in stored
                if stop > start
            ]
            per_frame = {n or 1 for one in self._segments for n in one.header.samps_per_frame or ()}
            self._per_frame = max(per_frame, default=1)
            self._rates = [float(header.fs) * n for n in sorted({1, *per_frame})]
            self.rate = self._rates[-1]
            self.length = int(header.sig_len or stored[-1][3]) * self._per_frame
            self.units: list[str] = list(first.units or ())
        if not self.leads or not self.length or not 0 < self.rate <= 1e6:
            raise UnreadableError("the header names no signal, length or sampling rate")
        for segment in self._segments:
            _check_files(segment)

    def _channels_in(self, own: Any, whole: Any) -> dict[int, int]:
        names = _numbered(own.sig_name or ())
        if getattr(whole, "layout", "fixed") == "fixed":
            return {channel: channel for channel in range(len(names))}
        return {self.leads.index(name): at for at, name in enumerate(names) if name in self.leads}

    def channels(self, leads: Sequence[str]) -> list[int]:
        own = [name.casefold() for name in self.leads]
        if missing := [lead for lead in leads if lead.casefold() not in own]:
            raise UnreadableError(
                f"lacks lead {some(missing)}; it has {some(self.leads, 15)}. "
                "Name the leads to read with --leads"
            )
        return [own.index(lead.casefold()) for lead in leads]

    def millivolts_or_own(self, channels: list[int]) -> list[str]:
        return ["mV" if factor(self.units[c], "mV") else self.units[c] for c in channels]

    def read(
        self, channels: list[int], start: int, stop: int, units: Sequence[str] = ()
    ) -> np.ndarray:
        """Values (channels, steps) in these units, or else the record's; NaN where it has none."""
        units = units or [self.units[channel] for channel in channels]
        per_frame = self._per_frame
        first, last = start // per_frame, stop // per_frame + 2  # To interpolate up to the end.
        values = np.full((len(channels), (last - first) * per_frame), np.nan)
        for segment in self._segments:
            low, high = max(first, segment.start), min(last, segment.stop)
            own = sorted({segment.channels[c] for c in channels if c in segment.channels})
            if low >= high or not own:
                continue
            signals = _read_frames(segment, own, low - segment.start, high - segment.start)
            span = slice((low - first) * per_frame, (high - first) * per_frame)
            for row, channel, unit in zip(values, channels, units, strict=True):
                if (at := segment.channels.get(channel)) is None:
                    continue
                if (scale := factor(given := segment.header.units[at], unit)) is None:
                    raise UnreadableError(
                        f"its lead {self.leads[channel]!r} is in {given}, "
                        f"which cannot be converted to {unit}"
                    )
                row[span] = scale * _stretched(signals[own.index(at)], span.stop - span.start)
        return values[:, start - first * per_frame : stop - first * per_frame]

    def annotations(self, suffix: str) -> BeatAnnotations | None:
        if not _file(self._base, f".{suffix}").is_file():
            return None
        with _wfdb(f"the .{suffix} file") as wfdb:
            found = wfdb.rdann(str(self._base), suffix)
        made_at = found.fs or self._rates[0]  # They count frames, unless they say otherwise.
        counted = [rate for rate in self._rates if abs(made_at / rate - 1) <= 0.001]
        if not counted:
            raise UnreadableError(
                f"the header's sampling rate is {self.rate:g} Hz, "
                f"but its annotations were made at {made_at:g} Hz"
            )
        samples = np.round(found.sample * (self.rate / counted[0])).astype(int)
        marks = list(zip(samples.tolist(), found.symbol, found.aux_note, strict=True))
        beats = {
            at: AAMI_CLASSES[symbol]
            for at, symbol, _ in sorted(marks, key=lambda mark: mark[0])
            if symbol in AAMI_CLASSES and 0 <= at < self.length
        }
        rhythms = [(at, note.strip("(\0 ")) for at, _, note in marks if note.startswith("(")]
        return BeatAnnotations(np.array(list(beats), dtype=int), list(beats.values()), rhythms)


class MemoryRecord(WfdbRecord):
    """Its leads have no names or units, and are taken in the model's order and units."""

    def __init__(self, recorded: Recorded) -> None:
        self._samples = np.atleast_2d(np.asarray(recorded.samples, dtype=float))
        self.rate, self.length = recorded.rate, self._samples.shape[-1]
        self.units = [""] * len(self._samples)
        if self._samples.ndim != 2 or self.length < 2 or not 1 <= self.rate <= 1e6:
            raise UnreadableError("give samples as (leads, steps), and their rate in Hz")

    def channels(self, leads: Sequence[str]) -> list[int]:
        if len(leads) != len(self._samples):
            raise UnreadableError(
                f"has {len(self._samples)} leads; the model takes {some(leads, 15)}"
            )
        return list(range(len(leads)))

    def read(
        self, channels: list[int], start: int, stop: int, units: Sequence[str] = ()
    ) -> np.ndarray:
        part = self._samples[channels, start:stop]
        return np.where(abs(part) < 1e30, part, np.nan)

    def annotations(self, suffix: str) -> None:
        return None


def open_record(source: Source) -> WfdbRecord:
    return MemoryRecord(source) if isinstance(source, Recorded) else WfdbRecord(source)


def encode_annotations(samples: list[int], labels: list[str], rate: float | None = None) -> bytes:
    """The content of a WFDB annotation file for these beats."""
    with _wfdb("the annotations") as wfdb, TemporaryDirectory() as folder:
        wfdb.wrann("beats", "out", np.array(samples), labels, fs=rate, write_dir=folder)
        return Path(folder, "beats.out").read_bytes()


def _file(base: Path, suffix: str) -> Path:
    return base.with_name(base.name + suffix)


def _numbered(names: Sequence[str | None]) -> list[str]:
    """A name that comes again becomes ECG#2."""
    seen, leads = Counter[str](), []
    for name in map(str, names):
        seen[key := name.casefold()] += 1
        leads.append(name if seen[key] == 1 else f"{name}#{seen[key]}")
    return leads


def _stored_parts(wfdb: Any, base: Path, header: Any) -> list[tuple[Path, Any, int, int]]:
    """The record itself or else its segments, each with its header and its span of frames."""
    if not hasattr(header, "seg_name"):
        return [(base, header, 0, int(header.sig_len or wfdb.rdrecord(str(base)).sig_len))]
    parts, ends = [], accumulate(map(int, header.seg_len))
    for name, frames, end in zip(header.seg_name, header.seg_len, ends, strict=True):
        if name != GAP:
            if not _file(own := base.with_name(name), HEADER_SUFFIX).is_file():
                raise UnreadableError(f"its segment {name} is missing")
            parts.append((own, wfdb.rdheader(str(own)), end - int(frames), end))
    return parts


def _check_files(segment: _Segment) -> None:
    header, frame_bytes = segment.header, dict[str, float]()
    for name, form, samples in zip(
        header.file_name, header.fmt, header.samps_per_frame, strict=True
    ):
        size = _BYTES_PER_SAMPLE.get(form, 0) * (samples or 1)
        frame_bytes[name] = frame_bytes.get(name, 0) + size
    for name in frame_bytes.keys() - {GAP}:
        path = segment.base.with_name(name)
        if not path.is_file():
            raise UnreadableError(f"its signal file {name} is missing")
        needed = int((segment.stop - segment.start) * frame_bytes[name])
        if (size := path.stat().st_size) < needed:
            raise UnreadableError(f"{name} is cut off: it has {size:,} of {needed:,} bytes")


def _read_frames(segment: _Segment, channels: list[int], start: int, stop: int) -> list[np.ndarray]:
    """Every sample of each channel; wfdb would average those of a frame."""
    files = segment.header.file_name
    with _wfdb("the signal") as wfdb, _as_wfdb_takes_it(segment.base, files) as name:
        return list(wfdb.rdrecord(name, start, stop, channels, smooth_frames=False).e_p_signal)


def _stretched(signal: np.ndarray, steps: int) -> np.ndarray:
    if len(signal) == steps:
        return signal
    return np.interp(np.arange(steps) * len(signal) / steps, np.arange(len(signal)), signal)


@contextmanager
def _as_wfdb_takes_it(base: Path, signal_files: Sequence[str] = ()) -> Iterator[str]:
    """The 2020 challenge's headers call a record A0001.mat, which wfdb refuses; mend a copy."""
    header = _file(base, HEADER_SUFFIX)
    mended, is_needed = _NAME_WITH_SUFFIX.subn(rb"\1", header.read_bytes())
    if not is_needed:
        yield str(base)
        return
    with TemporaryDirectory() as folder:
        Path(folder, header.name).write_bytes(mended)
        for name in set(signal_files):
            shutil.copy(base.with_name(name), folder)
        yield str(Path(folder, base.name))


@contextmanager
def _wfdb(part: str) -> Iterator[Any]:
    with needing_extra("ecg", "Reading WFDB records"):
        import wfdb
    try:
        with warnings.catch_warnings():
            # The challenge sets write their dates otherwise, and no date is used here.
            warnings.filterwarnings("ignore", "The base (time|date)")
            yield wfdb
    except UnreadableError:
        raise
    except Exception as error:  # wfdb passes on whatever its parsers raise.
        raise UnreadableError(f"{part} is damaged or cannot be used ({error})") from error
