"""What a model that learnt from boxes is given to name."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from sortal.core.data.archives import is_archive
from sortal.core.data.arrays import as_example
from sortal.core.data.columns import box_columns
from sortal.core.data.dataset import Example
from sortal.core.data.inputs import expand_inputs
from sortal.core.data.options import DataOptions
from sortal.core.data.pictures import PICTURE_SUFFIXES
from sortal.core.data.read import read_dataset
from sortal.core.data.sources import Unavailable
from sortal.core.data.tables import TABLE_SUFFIXES
from sortal.core.data.tiles import cut_pictures
from sortal.core.errors import SortalError
from sortal.core.files import display_name
from sortal.core.workers import log

_DESCRIBING = (".json", ".xml", ".yaml", ".yml", *TABLE_SUFFIXES)
_NO_BOX = "no box is drawn on it, and this model names boxes"


def box_inputs(inputs: Iterable[Any]) -> Iterator[Example]:
    """Each box of an export or a table. Any other picture is taken to be a crop already."""
    has_told = False
    for position, value in enumerate(inputs):
        if isinstance(value, str | os.PathLike) and (boxes := _boxes_in(Path(value).expanduser())):
            yield from boxes
            continue
        if isinstance(value, str | os.PathLike) and not has_told:
            has_told = True
            log.warning(
                "This model learnt from boxes. It names each of these pictures as one crop, and "
                "does not find things in them."
            )
        is_named = isinstance(value, str | os.PathLike | Example)
        yield from expand_inputs([value if is_named else as_example(value, position)])


def _boxes_in(path: Path) -> list[Example]:
    is_folder = os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises on names that are too long.
    if not (is_folder or is_archive(path) or path.suffix.lower() in _DESCRIBING):
        return []
    try:
        dataset = read_dataset(path, DataOptions(kind="picture"))
    except SortalError as error:
        if not (is_folder or is_archive(path)):
            return [Example(display_name(path), Unavailable(str(error)))]
        log.warning("Read no boxes from %s. %s", display_name(path), error)
        return []
    if not dataset.examples or not box_columns(dataset.examples[0].columns):
        return []
    bare = [
        Example(name, Unavailable(_NO_BOX))
        for name in dataset.account.left_out.keys() - set(dataset.names)
        if PurePath(name).suffix.lower() in PICTURE_SUFFIXES
    ]
    home = display_name(path if is_folder or is_archive(path) else path.parent)
    named = (
        replace(one, name=str(PurePath(home, one.name)), labels=())
        for one in sorted(dataset.examples + bare, key=lambda one: one.name)
    )
    return list(cut_pictures(named, None))
