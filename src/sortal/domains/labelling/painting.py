"""Opening a folder of pictures for painting, and the map that its strokes give."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from sortal.core.data.bands import with_bands
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.samples import Decoding
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError, count
from sortal.core.files import PathLike, display_name
from sortal.core.lazy import resolve
from sortal.core.workers import log
from sortal.domains.labelling.stroke_store import StrokeStore, mask_name, masks_folder
from sortal.domains.labelling.strokes import Painting

SKETCHER = "domains.maps.sketching:Sketcher"


class Sketcher(Protocol):
    is_rough: bool
    """Whether asking again would give a better map from the same strokes."""

    def sketch(self, name: str, paintings: Mapping[str, Painting]) -> np.ndarray | None:
        """A picture's classes, perhaps reduced. None until two classes have been painted."""


@dataclass(frozen=True)
class Easel:
    """All that the painting page works on."""

    store: StrokeStore
    sketcher: Sketcher
    decoding: Decoding
    train_command: str


def open_painting(
    root: Path, *, bands: Sequence[int] | None = None, weights: PathLike | None = None
) -> Easel:
    dataset = with_bands(Dataset(_pictures(root), display_name(root), "pictures"), bands)
    decoding = Decoding(bands=dataset.bands, srgb=True)
    store = StrokeStore(masks_folder(root), dataset.examples)
    sketcher = resolve(SKETCHER)(store.pictures, decoding, Path(weights) if weights else None)
    flags = f" --bands {','.join(map(str, dataset.bands))}" if dataset.bands else ""
    command = f"sortal train {shlex.quote(display_name(root))}{flags} --out RUN"
    return Easel(store, sketcher, decoding, command)


def _pictures(root: Path) -> list[Example]:
    files = {e.name: e.source for e in Tree(root).pictures if isinstance(e.source, Path)}
    masks = {name: str(mask_name(path, root)).casefold() for name, path in files.items()}
    sharing, inside = Counter(masks.values()), root.resolve()
    left_out = {
        # The page shows pictures, so a link must not lead it to files elsewhere.
        f"lies outside {inside.name}": {
            name for name, path in files.items() if not path.resolve().is_relative_to(inside)
        },
        "its name differs from another's only in its ending, so they would share a mask": {
            name for name, mask in masks.items() if sharing[mask] > 1
        },
    }
    for cause, names in left_out.items():
        if names:
            log.warning(
                "Left out %s, such as %s: %s.", count(len(names), "file"), min(names), cause
            )
        files = {name: path for name, path in files.items() if name not in names}
    if not files:
        raise SortalError(f"{display_name(root)} holds no picture to paint on.")
    return [Example(name, path) for name, path in files.items()]
