"""A window of each picture at native resolution, with its cues and its mask."""

import hashlib
from pathlib import Path

import numpy as np

from sortal.core.data.masks import read_mask
from sortal.core.data.pictures import picture_content
from sortal.core.errors import SortalError, UnreadableError
from sortal.core.features.cache import Cache
from sortal.core.features.feature_set import FeatureSet
from sortal.core.features.output_tables import allocate
from sortal.core.model.runtime import Feeds
from sortal.core.workers import blas_threads, parallel_map, progress
from sortal.domains.forensics import cues
from sortal.domains.forensics.cues.cells import CELL
from sortal.domains.forensics.cues.trace_maps import CUES
from sortal.domains.forensics.trace_spec import TraceSpec, cue_bytes, whole_cells

_LARGEST_WINDOW = 512


class TrainingWindows:
    def __init__(self, feature_set: FeatureSet, spec: TraceSpec) -> None:
        self._feature_set, self._spec = feature_set, spec
        code = b"".join(path.read_bytes() for path in sorted(Path(cues.__path__[0]).glob("*.py")))
        self._recipe = hashlib.sha256(code + repr(spec.decoding).encode()).digest()
        sides = np.minimum(feature_set.fact("width"), feature_set.fact("height"))
        cells, size = int(np.clip(np.median(sides), 4 * CELL, _LARGEST_WINDOW)) // CELL, len(sides)
        self.pixels = allocate((size, 3, CELL * cells, CELL * cells), np.uint8)
        self.cues = allocate((size, len(CUES), cells, cells), np.uint8)
        self.masks = allocate((size, cells, cells), np.bool_)
        with Cache("features") as cache, blas_threads(1):
            filled = parallel_map(lambda row: self._fill(row, cache), range(size))
            for _ in progress(filled, "Measuring traces", size):
                pass

    def whole(self, row: int, cache: Cache) -> Feeds:
        """What the reader gives for the whole picture."""
        example = self._feature_set.dataset.examples[row]
        try:
            picture = self._spec.decode(picture_content(example))
        except UnreadableError as error:
            raise SortalError(f"Cannot use {example.name}: {error}.") from error
        key = hashlib.sha256(self._feature_set.infos[row].digest + self._recipe).digest()
        if (stored := cache.get(key)) is None:
            cache.put(key, stored := cue_bytes(picture).tobytes())
        pixels = whole_cells(picture.pixels)
        maps = np.frombuffer(stored, np.uint8).reshape(len(pixels) // CELL, -1, len(CUES))
        return {"picture": pixels, "cues": maps}

    def _fill(self, row: int, cache: Cache) -> None:
        feeds, example = self.whole(row, cache), self._feature_set.dataset.examples[row]
        shape, cells = feeds["cues"].shape[:2], self.masks.shape[1]
        mask = read_mask(example, shape) if example.mask else np.zeros(shape, bool)
        # Without a mask, the cues make the best guess at where an edit would be.
        interest = mask if mask.any() else feeds["cues"].max(axis=-1) >= feeds["cues"].max()
        places = np.argwhere(interest)
        corner = np.clip(
            places[len(places) // 2] - cells // 2, 0, np.subtract(shape, cells).clip(0)
        )
        self.pixels[row] = _window(feeds["picture"], CELL * corner, CELL * cells)
        self.cues[row] = _window(feeds["cues"], corner, cells)
        self.masks[row] = _window(mask[..., None], corner, cells)[0]


def _window(values: np.ndarray, corner: np.ndarray, side: int) -> np.ndarray:
    """Channels first. A small picture is mirrored to fill it."""
    part = values[corner[0] :, corner[1] :][:side, :side].transpose(2, 0, 1)
    return np.pad(part, [(0, 0), *((0, side - own) for own in part.shape[1:])], "symmetric")
