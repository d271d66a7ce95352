"""From what the user gives to `predict` to a stream of examples."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

from sortal.core.data.archives import is_archive
from sortal.core.data.arrays import as_example
from sortal.core.data.dataset import Example
from sortal.core.data.listing import FileEntry, is_picture, list_files, walk_folder
from sortal.core.data.sources import Unavailable
from sortal.core.files import display_name


def as_sequence(inputs: Any, is_single: Callable[[np.ndarray], bool]) -> Iterable[Any]:
    """Wrap a lone input in a list."""
    if hasattr(inputs, "__array__") and not isinstance(inputs, Image.Image):
        array = np.asanyarray(inputs)
        return [array] if array.dtype.kind in "buif" and is_single(array) else array
    is_lone = isinstance(inputs, str | os.PathLike | bytes) or not isinstance(inputs, Iterable)
    return [inputs] if is_lone else inputs


def is_one_picture(array: np.ndarray) -> bool:
    return array.ndim < 3 or (array.ndim == 3 and (array.shape[2] <= 4 or array.shape[0] in (1, 3)))


def expand_inputs(
    inputs: Iterable[Any], wanted: Callable[[FileEntry], bool] = is_picture
) -> Iterator[Example]:
    """Folders, archives and patterns become their files; all else stands for itself."""
    for position, value in enumerate(inputs):
        if isinstance(value, Example):
            yield value
        elif isinstance(value, str | os.PathLike):
            yield from _expand_path(os.fspath(value), wanted)
        else:
            yield as_example(value, position)


def _expand_path(text: str, wanted: Callable[[FileEntry], bool]) -> Iterator[Example]:
    name, path = display_name(text), Path(text).expanduser()
    if "://" in text:
        yield Example(name, Unavailable("an address; Sortal reads local files only"))
    elif os.path.isdir(path) or is_archive(path):  # noqa: PTH112
        entries = walk_folder(path.absolute()) if path.is_dir() else list_files(path)
        empty = True
        for entry in filter(wanted, entries):
            empty = False
            yield Example(str(PurePath(display_name(path), *entry.parts)), entry.source)
        if empty:
            yield Example(name, Unavailable("holds nothing that this model reads"))
    elif not os.path.lexists(path) and (matches := sorted(glob.glob(str(path)))):  # noqa: PTH207
        # Windows shells pass *.jpg on unexpanded.
        for match in matches:
            yield from _expand_path(match, wanted)
    else:
        yield Example(name, path.absolute())
