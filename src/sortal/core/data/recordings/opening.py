"""Which reader opens a recording."""

from pathlib import Path, PurePath, PurePosixPath

import numpy as np

from sortal.core.data.recordings.recording import HeldRecording, Hints, Recording, Stretch
from sortal.core.data.sources import Recorded, Signal, Source, Unavailable, ZipMember
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.lazy import resolve

SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au")
RECORDING_READERS = {
    **dict.fromkeys(SOUND_SUFFIXES, "core.data.recordings.sound:SoundRecording"),
    ".edf": "core.data.recordings.edf:EdfRecording",
}
"""By suffix, for files that are always recordings. Each takes the source, its name and Hints."""
LOG_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".xlsx"), "core.data.recordings.logs:TextLog"),
    **dict.fromkeys((".dat", ".log"), "core.data.recordings.logs:TextLog"),
    ".parquet": "core.data.recordings.parquet_logs:ParquetLog",
}
"""The same, for tables, which may hold other things too."""


def open_recording(source: Source, name: str, hints: Hints) -> Recording:
    if isinstance(source, Recording):
        return source
    if isinstance(source, Unavailable):
        raise UnreadableError(source.cause)
    if isinstance(source, Recorded):
        return _in_memory(source.samples, source.rate)
    if isinstance(source, Signal):
        return _in_memory(source.samples, hints.rate, source.channels)
    if not isinstance(source, Path | ZipMember | bytes):
        return _in_memory(np.asarray(source), hints.rate)
    readers = LOG_READERS | RECORDING_READERS
    place = readers.get(PurePosixPath(name).suffix.lower(), readers[".csv"])
    try:
        recording: Recording = resolve(place)(source, PurePath(name).name, hints)
    except SortalError as error:
        raise UnreadableError(str(error).rstrip(".")) from error
    return recording


def _in_memory(array: np.ndarray, rate: float | None, names: tuple[str, ...] = ()) -> Recording:
    """An array's longer axis is time."""
    if array.ndim not in (1, 2) or array.dtype.kind not in "buif" or not array.size:
        raise UnreadableError(f"an array of {array.dtype} with shape {array.shape} is no recording")
    if rate is not None and not 0 < rate < np.inf:
        raise UnreadableError(f"has a rate of {rate}; give the samples a second")
    samples = np.atleast_2d(array).astype(np.float32, copy=False)
    samples = samples.T if len(samples) > samples.shape[1] else samples
    return HeldRecording([Stretch(samples, 0, samples.shape[1] / (rate or 1))], rate, names)
