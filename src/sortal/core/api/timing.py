"""Timing a model on the machine that will run it."""

import platform
import statistics
import time
from collections.abc import Iterator
from itertools import chain, cycle, islice, takewhile
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from sortal.core.data.dataset import Example
from sortal.core.data.sources import Signal
from sortal.core.errors import SortalError, count
from sortal.core.files import PathLike
from sortal.core.model.explanations import encode
from sortal.core.model.model import Model
from sortal.core.workers import usable_cores


class Timings(NamedTuple):
    machine: str
    megabytes: float
    load_seconds: float
    milliseconds_each: float
    """The median for one input on one core, decoding included."""
    per_second: float
    """With all cores busy."""

    def __str__(self) -> str:
        return (
            f"{self.machine}; the model is {self.megabytes:.1f} MB and loads in "
            f"{self.load_seconds:.2f} s.\nOne input takes {self.milliseconds_each:.1f} ms on one "
            f"core; all cores together do {self.per_second:,.1f} a second."
        )


def bench(model: PathLike, inputs: Any = None, *, seconds: float = 3) -> Timings:
    """Time the model on some inputs, or on a made-up one: for pictures, a 640 x 480 JPEG."""
    started = time.perf_counter()
    loaded = Model(model)
    load_seconds = time.perf_counter() - started
    examples = list(islice(loaded.card.input.examples(inputs or _made_up(loaded)), 64))
    if failed := [answer for answer in loaded.predict(examples) if answer.error]:
        raise SortalError(f"Cannot time the model on {failed[0].path}: {failed[0].error}.")

    def for_a_while(share: float) -> Iterator[Example]:
        end = time.perf_counter() + share * seconds
        return chain(examples[:1], takewhile(lambda _: time.perf_counter() < end, cycle(examples)))

    each = []
    for example in for_a_while(1 / 3):
        started = time.perf_counter()
        loaded.predict([example])
        each.append(time.perf_counter() - started)
    started = time.perf_counter()
    rate = sum(1 for _ in loaded.stream(for_a_while(2 / 3))) / (time.perf_counter() - started)
    machine = f"{platform.system()} on {platform.machine()}, {count(usable_cores(), 'core')}"
    size = len(loaded.serialized) / 1e6
    return Timings(machine, size, load_seconds, 1000 * statistics.median(each), rate)


def _made_up(model: Model) -> Any:
    random, spec = np.random.default_rng(0), model.card.input
    if spec.kind == "picture":
        blotches = Image.fromarray(random.integers(256, size=(60, 80, 3), dtype=np.uint8))
        return encode(blotches.resize((640, 480), Image.Resampling.BICUBIC))
    shapes = model.input_shapes
    samples = random.normal(size=(shapes["signal"][1], getattr(spec, "steps", None) or 500))
    context = np.zeros(shapes["context"][1], np.float32) if "context" in shapes else None
    return [Example("a made-up signal", Signal(samples.astype(np.float32), context=context))]
