"""A graph's output for every example of a survey, cached, and on disk where it is large."""

import hashlib
import math
import shutil
import tempfile
from functools import cache

import numpy as np
import onnxruntime

from sortal.errors import SortalError, UnreadableError
from sortal.features.cache import Cache, cache_folder
from sortal.features.survey import Survey
from sortal.files import writing_to
from sortal.model.runtime import open_session
from sortal.model.specs import InputSpec
from sortal.workers import parallel_map, progress

MOST_BYTES_IN_MEMORY = 2**30


def output_table(
    survey: Survey, spec: InputSpec, graph: bytes, shape: tuple[int, ...], dtype: type, task: str
) -> np.ndarray:
    """(examples, *shape). Only an example that the cache lacks is read again."""
    table = allocate((len(survey.looks), *shape), dtype)
    recipe = hashlib.sha256(graph).digest() + repr((spec, onnxruntime.__version__)).encode()
    session = cache(lambda: open_session(graph))

    def fill(row: int) -> None:
        key = hashlib.sha256(survey.looks[row].digest + recipe).digest()
        if worth_keeping and (stored := kept.get(key)) is not None:
            table[row] = np.frombuffer(stored, dtype).reshape(shape)
            return
        example = survey.dataset.examples[row]
        try:
            feeds = spec.read(example)
        except UnreadableError as error:
            raise SortalError(f"{example.name} changed while Sortal ran: {error}.") from error
        name = session().get_inputs()[0].name
        table[row] = session().run(None, {name: feeds[name]})[0][0]
        if worth_keeping:
            kept.put(key, table[row].tobytes())

    worth_keeping = spec.kind == "picture"
    with Cache("pixels" if dtype == np.uint8 else "features") as kept:
        for _ in progress(parallel_map(fill, range(len(table))), task, len(table)):
            pass
    return table


def allocate(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    if math.prod(shape) * np.dtype(dtype).itemsize <= MOST_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    # Beside the cache, because the system's temporary folder is often memory itself.
    with writing_to(cache_folder()), tempfile.TemporaryFile(dir=cache_folder()) as file:
        if shutil.disk_usage(cache_folder()).free < math.prod(shape) * np.dtype(dtype).itemsize:
            raise OSError("too little room for the training pictures")
        return np.memmap(file, dtype, "w+", shape=shape)
