"""A graph's output for every example of a FeatureSet, cached, and on disk where it is large."""

import hashlib
import math
import shutil
import tempfile
import time
from functools import cache
from threading import Lock

import numpy as np
import onnxruntime

from sortal.core.errors import OutOfTime, SortalError, UnreadableError
from sortal.core.features.cache import Cache, cache_folder
from sortal.core.features.feature_set import FeatureSet
from sortal.core.files import writing_to
from sortal.core.model.runtime import open_session
from sortal.core.model.specs import InputSpec
from sortal.core.workers import parallel_map, progress, usable_cores

MOST_BYTES_IN_MEMORY = 2**30


def output_table(
    feature_set: FeatureSet,
    spec: InputSpec,
    graph: bytes,
    shape: tuple[int, ...],
    dtype: type,
    title: str,
    deadline: float = math.inf,
    *,
    keep: bool = False,
) -> np.ndarray:
    """(examples, *shape). Only an example that the cache lacks is read again.

    A signal's output is cached only with `keep`, as most cost less to work out anew.
    Raises OutOfTime as soon as its pace shows that it would end after `deadline`.
    """
    table = allocate((len(feature_set.infos), *shape), dtype)
    recipe = hashlib.sha256(graph).digest() + repr((spec, onnxruntime.__version__)).encode()
    opened, opening = cache(lambda: open_session(graph)), Lock()

    def session() -> onnxruntime.InferenceSession:
        with opening:
            return opened()

    def fill(row: int) -> float:
        """Gives the seconds that the work took."""
        key = hashlib.sha256(feature_set.infos[row].digest + recipe).digest()
        if worth_keeping and (stored := kept.get(key)) is not None:
            table[row] = np.frombuffer(stored, dtype).reshape(shape)
            return 0
        example, running, started = feature_set.dataset.examples[row], session(), time.monotonic()
        try:
            feeds = spec.read(example)
        except UnreadableError as error:
            raise SortalError(f"{example.name} changed while Sortal ran: {error}.") from error
        name = running.get_inputs()[0].name
        table[row] = running.run(None, {name: feeds[name]})[0][0]
        if worth_keeping:
            kept.put(key, table[row].tobytes())
        return time.monotonic() - started

    worth_keeping = keep or spec.kind == "picture"
    with Cache("pixels" if dtype == np.uint8 else "features") as kept:
        spent = 0.0
        filled = progress(parallel_map(fill, range(len(table))), title, len(table))
        for done, seconds in enumerate(filled, 1):
            spent += seconds / usable_cores()
            if spent > 1 and time.monotonic() + spent * (len(table) / done - 1) > deadline:
                raise OutOfTime
    return table


def allocate(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    if math.prod(shape) * np.dtype(dtype).itemsize <= MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    # Beside the cache, because the system's temporary folder is often memory itself.
    with writing_to(cache_folder()), tempfile.TemporaryFile(dir=cache_folder()) as file:
        if shutil.disk_usage(cache_folder()).free < math.prod(shape) * np.dtype(dtype).itemsize:
            raise OSError("too little room for the training pictures")
        return np.memmap(file, dtype, "w+", shape=shape)
