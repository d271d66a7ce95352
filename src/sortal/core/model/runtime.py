"""Running graphs in ONNX Runtime."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import EPFail

from sortal.core.data.dataset import Example
from sortal.core.errors import UnreadableError
from sortal.core.workers import batches, log

Feeds: TypeAlias = dict[str, np.ndarray]
"""A graph's inputs, by name."""
Outputs: TypeAlias = dict[str, np.ndarray]
"""Its outputs for one input, without their leading axis."""


class UnfamiliarFeeds(dict[str, np.ndarray]):
    """Feeds of an input that its reader knows to be unlike the training data."""


_GPU, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_MOST_BATCH_VALUES = 4096
"""Larger batches would leave the processor's cache."""


class _Session(onnxruntime.InferenceSession):
    """ONNX Runtime's own fallback to the CPU prints to standard output, among the answers."""

    def __init__(self, serialized: bytes, options: Any, providers: list[str]) -> None:
        self._wanted_gpu = _GPU in providers
        self._open_on_cpu = partial(_Session, serialized, options, [_CPU])
        self._on_cpu: _Session | None = None
        try:
            super().__init__(serialized, options, providers=providers, enable_fallback=False)
        except (ValueError, RuntimeError) as error:
            self._give_up_gpu(error)
            super().__init__(serialized, options, providers=[_CPU], enable_fallback=False)

    def run(self, *given: Any) -> Any:
        if self._on_cpu is None:
            try:
                return super().run(*given)
            except EPFail as error:
                self._give_up_gpu(error)
                self._on_cpu = self._open_on_cpu()  # A new one: other threads may be in this one.
        return self._on_cpu.run(*given)

    def _give_up_gpu(self, error: Exception) -> None:
        if not self._wanted_gpu:
            raise error
        log.warning("The GPU failed, so the CPU takes over: %s", error)


@cache
def has_gpu() -> bool:
    """Whether onnxruntime-gpu is installed and finds its libraries and a device."""
    if _GPU not in onnxruntime.get_available_providers():
        return False
    from sortal.core.model.graph import Graph

    graph = Graph()
    graph("Relu", graph.input("given", np.float32, [1]), name="result")
    try:
        trial = onnxruntime.InferenceSession(
            graph.finish({"result": [1]}), providers=[_GPU], enable_fallback=False
        )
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
    return _Session(serialized, options, providers)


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
    takes_one = any(one.name == "picture" or one.shape[0] == 1 for one in session.get_inputs())
    for shapes, places in by_shape.items():
        together = 1 if takes_one else max(1, _MOST_BATCH_VALUES // math.prod(shapes[0]))
        for batch in batches(places, together):
            feeds = inputs[batch[0]]
            if len(batch) > 1:
                feeds = {name: np.concatenate([inputs[p][name] for p in batch]) for name in feeds}
            values = session.run(list(names), feeds)
            for row, place in enumerate(batch):
                outputs[place] = {
                    name: value[row] for name, value in zip(names, values, strict=True)
                }
                if isinstance(inputs[place], UnfamiliarFeeds) and "familiarity" in names:
                    outputs[place]["familiarity"] = np.array(-1, np.float32)  # The least cosine.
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
