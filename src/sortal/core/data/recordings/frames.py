"""A data frame with a row per time step, read as the log that it would be saved as."""

from typing import Any

from sortal.core.data.arrays import frame_as_table
from sortal.core.data.dataset import Example
from sortal.core.data.texts import text_from_rows


def frame_as_log(frame: Any) -> Example:
    table = frame_as_table(frame)
    is_numbered = table.header == list(map(str, range(len(table.header))))
    rows = [*([] if is_numbered else [table.header]), *(cells for _, cells in table.rows)]
    return Example("#0", text_from_rows(table.name, list(enumerate(rows, 1))).content.encode())
