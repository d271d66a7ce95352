"""Showing how data would be read, without running a network."""

from typing import Any

from sortal.core.data.options import data_options
from sortal.core.data.overview import Overview
from sortal.core.data.read import cut_up, read_dataset, refuse_idle_flags
from sortal.core.data.tasks import for_task


def inspect(data: Any, labels: Any = None, *, groups: Any = None, **options: Any) -> Overview:
    """The layout, classes, parts and columns that `train` would find, and what it would leave out.

    It takes `train`'s options for data. Pictures and whole records are not decoded, so damaged
    ones go unnoticed.
    """
    chosen = data_options(options)
    dataset = for_task(read_dataset(data, chosen, labels, groups), chosen)
    refuse_idle_flags(dataset, chosen)
    # A box is an example already; records and tiles must be cut to be counted.
    if dataset.holds_records or chosen.tile:
        dataset = cut_up(dataset, chosen, None, only_to_count=True)
    for name in chosen.groups:
        from sortal.core.audit.subjects import require_column  # It is slow to load.

        require_column(dataset, name, "--group")
    return Overview(dataset)
