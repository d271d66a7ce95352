"""Running graphs in ONNX Runtime."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
import onnxruntime

from sortal.core.data.dataset import Example
from sortal.core.errors import UnreadableError
from sortal.core.workers import batches

Feeds: TypeAlias = dict[str, np.ndarray]
"""A graph's inputs, by name."""
Outputs: TypeAlias = dict[str, np.ndarray]
"""Its outputs for one input, without their leading axis."""

_GPU, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_MOST_BATCH_VALUES = 4096
"""Larger batches would leave the processor's cache."""


@cache
def has_gpu() -> bool:
    """Whether onnxruntime-gpu is installed and finds its libraries and a device."""
    if _GPU not in onnxruntime.get_available_providers():
        return False
    from sortal.core.model.graph import Graph

    graph = Graph()
    graph("Relu", graph.input("given", np.float32, [1]), name="result")
    try:
        trial = onnxruntime.InferenceSession(graph.finish({"result": [1]}), providers=[_GPU])
    except Exception:  # ONNX Runtime's errors share no narrower base class.
        return False
    return _GPU in trial.get_providers()


def open_session(serialized: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    """One thread by default: an input per core is faster than all cores on one input."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures arrive as exceptions.
    # CUDA has no kernels for the int8 graphs, and would hand each layer back to the CPU.
    providers = [_GPU, _CPU] if has_gpu() and not _is_int8(serialized) else [_CPU]
    return onnxruntime.InferenceSession(serialized, options, providers=providers)


def _is_int8(serialized: bytes) -> bool:
    from onnx import load_from_string

    return any(node.op_type == "MatMulInteger" for node in load_from_string(serialized).graph.node)


def run_feeds(
    session: onnxruntime.InferenceSession, inputs: list[Feeds], names: Sequence[str]
) -> list[Outputs]:
    """Small inputs of one shape go through the graph together."""
    by_shape = defaultdict(list)
    for place, feeds in enumerate(inputs):
        by_shape[tuple(value.shape for value in feeds.values())].append(place)
    outputs: list[Outputs] = [{}] * len(inputs)
    for shapes, places in by_shape.items():
        together = (
            1 if "picture" in inputs[0] else max(1, _MOST_BATCH_VALUES // math.prod(shapes[0]))
        )
        for batch in batches(places, together):
            feeds = inputs[batch[0]]
            if len(batch) > 1:
                feeds = {name: np.concatenate([inputs[p][name] for p in batch]) for name in feeds}
            values = session.run(list(names), feeds)
            for row, place in enumerate(batch):
                outputs[place] = {
                    name: value[row] for name, value in zip(names, values, strict=True)
                }
    return outputs


def run_examples(
    session: onnxruntime.InferenceSession,
    read: Callable[[Example], Feeds],
    examples: list[Example],
    names: Sequence[str],
) -> list[Outputs | UnreadableError]:
    """For each example, its outputs or the reason why it could not be read."""
    readings: list[Feeds | UnreadableError] = []
    for example in examples:
        try:
            readings.append(read(example))
        except UnreadableError as error:
            readings.append(error.with_traceback(None))
    outputs = iter(run_feeds(session, [one for one in readings if isinstance(one, dict)], names))
    return [next(outputs) if isinstance(one, dict) else one for one in readings]
