"""Logs in Parquet, read a batch at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sortal.core.data.arrays import value_text
from sortal.core.data.layouts.parquet import naming_damage, open_parquet
from sortal.core.data.listing import FileEntry
from sortal.core.data.recordings.clocks import seconds_in
from sortal.core.data.recordings.log_columns import HEAD_ROWS, Codes, Log
from sortal.core.data.recordings.recording import Hints
from sortal.core.data.roles import TableUse
from sortal.core.data.sources import FileSource
from sortal.core.data.step_columns import StepColumns
from sortal.core.errors import SortalError, UnreadableError

_BATCH_VALUES = 2**18
_TICKS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class ParquetLog(Log):
    def __init__(self, source: FileSource, name: str, hints: Hints) -> None:
        self._entry = FileEntry((name,), source)
        file = open_parquet(self._entry)
        from pyarrow import types

        kinds = file.schema_arrow.types
        if any(types.is_nested(k) or types.is_binary(k) or types.is_large_binary(k) for k in kinds):
            raise UnreadableError("has cells that are neither numbers, times nor words")
        self._numeric = [
            at
            for at, kind in enumerate(kinds)
            if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
        ]
        self._ticks = {at: _TICKS[k.unit] for at, k in enumerate(kinds) if hasattr(k, "unit")}
        with naming_damage(self._entry):
            first = next(file.iter_batches(HEAD_ROWS), None)
        if first is None or not self._numeric:
            raise UnreadableError("holds no rows of numbers; give a column for each channel")
        others = [at for at in range(len(kinds)) if at not in (*self._numeric, *self._ticks)]
        self._dates = [at for at in others if not np.isnan(seconds_in(str(first[at][0])))]
        codes: Codes = {at: {"": 0} for at in others if at not in self._dates}
        values = self._values(first, codes)
        texts = {at: list(own) for at, own in codes.items()}
        names = ["index" if one.startswith("__index") else one for one in file.schema_arrow.names]
        head = StepColumns(names, values, texts, 1, [])
        self._understand(head, [*self._ticks, *self._dates], hints, TableUse(name, "", {}))

    def _blocks(self, codes: Codes) -> Iterator[np.ndarray]:
        try:
            file = open_parquet(self._entry)
            with naming_damage(self._entry):
                rows = _BATCH_VALUES // len(file.schema_arrow)
                for group in range(file.num_row_groups):  # Or pyarrow reads far ahead.
                    for batch in file.iter_batches(rows, [group], use_threads=False):
                        yield self._values(batch, codes)
        except SortalError as error:
            raise UnreadableError(str(error).rstrip(".")) from error

    def _values(self, batch: Any, codes: Codes) -> np.ndarray:
        values = np.zeros((batch.num_rows, batch.num_columns))
        for at, column in enumerate(batch.columns):
            if at in codes:
                coded, own = column.dictionary_encode(), codes[at]
                texts = [*map(value_text, coded.dictionary.to_pylist()), ""]
                numbers = np.array([own.setdefault(text, len(own)) for text in texts])
                values[:, at] = numbers[coded.indices.cast("int64").fill_null(-1).to_numpy()]
            elif at in self._ticks:
                whole = column.view(f"int{column.type.bit_width}")
                values[:, at] = whole.to_numpy(zero_copy_only=False) * self._ticks[at]
            elif at in self._dates:
                values[:, at] = [seconds_in(str(cell)) for cell in column.to_pylist()]
            elif at in self._numeric:
                values[:, at] = column.to_numpy(zero_copy_only=False)
        return values
