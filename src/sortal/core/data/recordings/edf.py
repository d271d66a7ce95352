"""EDF and EDF+ files, read by edfio."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sortal.core.data.labels import clean_label
from sortal.core.data.recordings.recording import Hints, Interval, Recording, Stretch
from sortal.core.data.recordings.windowing import clock, resampled
from sortal.core.data.sources import FileSource, read_bytes
from sortal.core.data.texts import chunks_of
from sortal.core.errors import UnreadableError

_STRETCH_VALUES = 2**20
_STATED_RECORDS = slice(236, 244)
"""In the header. edfio replaces it by the number that it finds."""
_NO_CHANNELS = ("status", "marker", "event marker", "events", "trigger", "stim", "label")


class EdfRecording(Recording):
    """Slower channels are brought to the rate of the fastest."""

    def __init__(self, source: FileSource, name: str, hints: Hints) -> None:
        self._source = source
        with _opened(source) as edf:
            signals = edf.signals
            self._places = [
                at for at, one in enumerate(signals) if one.label.casefold() not in _NO_CHANNELS
            ]
            kept = [signals[at] for at in self._places]
            self.channels = _numbered([one.label for one in kept])
            self.units = [one.physical_dimension for one in kept]
            self.rate = max((float(one.sampling_frequency) for one in kept), default=None)
            if marks := [one.label for at, one in enumerate(signals) if at not in self._places]:
                self.notes = [f"These hold marks, and are not learnt: {', '.join(marks)}."]
            self._records, self._seconds = edf.num_data_records, edf.data_record_duration
        if not kept:
            raise UnreadableError("holds no signals")
        stated = next(chunks_of(source))[_STATED_RECORDS].strip()
        if stated.isdigit() and int(stated) > self._records:
            held, whole = (
                clock(n * self._seconds, self.rate) for n in (self._records, int(stated))
            )
            note = f"{name} is cut off: it holds {held} of the {whole} that its header states."
            self.notes = [*self.notes, note]

    def intervals(self) -> Sequence[Interval]:
        return edf_intervals(self._source)

    def stretches(self, channels: Sequence[int]) -> Iterator[Stretch]:
        size = round(self._seconds * (self.rate or 1))
        records = max(1, _STRETCH_VALUES // (size * len(self.channels)))
        source = self._source if isinstance(self._source, Path) else read_bytes(self._source)
        with _opened(source) as edf:
            onsets = _onsets(edf)
        resumes = np.flatnonzero(np.diff(onsets) > 1.01 * self._seconds) + 1
        edges = {*range(0, self._records, records), *resumes.tolist(), self._records}
        for first, last in pairwise(sorted(edges)):
            span = first * self._seconds, last * self._seconds
            with _opened(source) as edf:  # Anew, or the mapped pages would add up.
                signals = [edf.signals[self._places[at]] for at in channels]
                found = [one.get_data_slice(*span).astype(np.float32) for one in signals]
            samples = np.vstack([resampled(one[None], size * (last - first)) for one in found])
            yield Stretch(samples, float(onsets[first]), float(onsets[last - 1] + self._seconds))


def _onsets(edf: Any) -> np.ndarray:
    """When each data record starts. In an interrupted file (EDF+D), its first annotation says."""
    if not edf.reserved.startswith("EDF+D"):
        return np.asarray(np.arange(edf.num_data_records) * edf.data_record_duration)
    # edfio has no public name for these.
    records = edf._timekeeping_signal.digital.reshape(edf.num_data_records, -1)
    onsets = np.array([float(one.tobytes().partition(b"\x14")[0]) for one in records])
    return np.asarray(onsets - onsets[0])


def edf_intervals(source: FileSource) -> list[Interval]:
    """Where no annotation has a duration, each lasts until the next."""
    with _opened(source) as edf:
        marks = [one for one in edf.annotations if one.text.strip()]
    if any(one.duration for one in marks):
        spans = [(one.onset, one.onset + one.duration, one.text) for one in marks if one.duration]
    else:
        stops = [*(one.onset for one in marks[1:]), np.inf]
        spans = [(one.onset, stop, one.text) for one, stop in zip(marks, stops, strict=False)]
    # Sleep scorers mark what they could not score with a question mark.
    return [Interval(a, b, () if text.endswith("?") else clean_label(text)) for a, b, text in spans]


def has_signals(source: FileSource) -> bool:
    """False for a file of annotations alone, such as a hypnogram."""
    try:
        with _opened(source) as edf:
            return bool(edf.signals)
    except UnreadableError:
        return True


@contextmanager
def _opened(source: FileSource) -> Iterator[Any]:
    import edfio

    is_file = isinstance(source, Path) and source.is_file()
    content = source if is_file else read_bytes(source)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # A file that is cut off is read as far as it goes.
            yield edfio.read_edf(content, header_encoding="latin-1")  # type: ignore[arg-type]
    except (
        OSError,
        ValueError,
        StopIteration,
        LookupError,
        ArithmeticError,
        UnboundLocalError,
    ) as error:
        raise UnreadableError(f"is not a readable EDF file ({error})") from error


def _numbered(names: list[str]) -> list[str]:
    seen = Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return numbered
