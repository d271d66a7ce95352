"""The ways in which people lay data out. A layout is one file and one line in this table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from sortal.core.data.dataset import Dataset
    from sortal.core.data.options import DataOptions
    from sortal.core.data.tree import Tree

LAYOUTS = {
    "geo": "domains.maps.geo.finding:read",
    "coco": "core.data.annotations.coco:read",
    "voc": "core.data.annotations.voc:read",
    "cvat": "core.data.annotations.cvat:read",
    "create-ml": "core.data.annotations.create_ml:read",
    "box-lists": "core.data.annotations.box_lists:read",
    "labelme": "core.data.annotations.labelme:read",
    "label-studio": "core.data.annotations.label_studio:read",
    "kitti": "core.data.annotations.kitti:read",
    "yolo": "core.data.annotations.yolo:read",
    "ptb-xl": "domains.ecg.ptbxl:read",
    "wfdb-comments": "domains.ecg.challenge:read",
    "recordings": "core.data.recordings.layout:read",
    "channel-files": "core.data.layouts.channel_files:read",
    "table": "core.data.layouts.table:read",
    "lists": "core.data.layouts.lists:read",
    "folder-table": "core.data.layouts.folder_table:read",
    "parquet": "core.data.layouts.parquet:read",
    "signal-rows": "core.data.layouts.signal_rows:read",
    "arrays": "core.data.layouts.npz:read",
    "masks": "domains.maps.layout:read",
    "folders": "core.data.layouts.class_folders:read",
    "inner-folders": "core.data.layouts.inner_folders:read",
}
"""By the name that --layout takes. Of readings that agree and label as much, the first is used."""


@dataclass(frozen=True)
class Reading:
    """What one layout makes of the files, which it calls by their `FileEntry.name`."""

    dataset: "Dataset"
    """An example that has a file's name, or has it as its place's file, explains that file."""
    used: Mapping[str, str] = field(default_factory=dict)
    """The other files that it explains, and what each serves as, such as 'labels'."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Files that it knows and does not use, with the reason."""
    unnamed: str = "nothing names it"
    """The reason for a picture or signal that is in none of the above."""
    replaces: tuple[str, ...] = ()
    """The more general layouts that would misread these files, and so have no say."""


Layout: TypeAlias = Callable[["Tree", "DataOptions"], Reading | None]
"""Gives None, quickly, for data that is not its own; refuses its own if it cannot read it."""
