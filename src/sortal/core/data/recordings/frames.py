"""A data frame with a row per time step, read as the log that it would be saved as."""

from contextlib import suppress
from typing import Any

from sortal.core.data.arrays import frame_as_table
from sortal.core.data.dataset import Example
from sortal.core.data.recordings.log_columns import HEAD_ROWS, Log
from sortal.core.data.recordings.opening import open_recording
from sortal.core.data.recordings.recording import Hints
from sortal.core.data.texts import text_from_rows
from sortal.core.errors import SortalError, UnreadableError


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and not isinstance(value, Example)


def frame_as_log(frame: Any, position: int) -> Example:
    is_numbered = list(map(str, frame.columns)) == list(map(str, range(len(frame.columns))))
    table = frame_as_table(_with_index(frame))
    rows = [*([] if is_numbered else [table.header]), *(cells for _, cells in table.rows)]
    return Example(
        f"#{position}", text_from_rows(table.name, list(enumerate(rows, 1))).content.encode()
    )


def refuse_log(frame: Any, label_column: str | None) -> None:
    """For a frame that names no files, to say what it is instead."""
    found = None
    with suppress(UnreadableError):
        head = frame_as_log(frame.head(HEAD_ROWS), 0)
        found = open_recording(head.source, head.name, Hints(label_column))
    if isinstance(found, Log) and (found.shows_steps or found.tick):
        raise SortalError(
            "The data frame is a log with a row per time step, and only `predict` takes a log from "
            "memory. Save it, as with frame.to_csv('log.csv'), and give that path."
        )


def _with_index(frame: Any) -> Any:
    """In pandas, the times are often the index. Mere row numbers are left out."""
    index = getattr(frame, "index", None)
    if index is None or not (any(index.names) or index.dtype.kind in "Mmf"):
        return frame
    names = [name or "time" for name in index.names]
    is_new = len({*names} - {*frame.columns}) == len(names)
    return frame.reset_index(names=names) if is_new else frame
