"""From a torch network to an ONNX graph that is checked against it."""

import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from sortal.core.errors import SortalError
from sortal.core.model.graph import OPSET
from sortal.core.model.runtime import open_session


def export(
    network: nn.Module,
    examples: dict[str, Tensor | None],
    outputs: Sequence[str],
    *,
    any_size: bool = False,
) -> bytes:
    """A graph for any batch size, with an input for each example tensor that is not None."""
    network = copy.deepcopy(network).cpu().eval()
    given = {name: one.contiguous() for name, one in examples.items() if one is not None}
    # With one row, the exporter would take the batch size for fixed.
    arguments = tuple(
        None if one is None else given[name][[0, -1]] for name, one in examples.items()
    )
    free = dict.fromkeys((0, 2, 3) if any_size else (0,), torch.export.Dim.AUTO)
    shapes = tuple(None if one is None else free for one in arguments)
    try:
        with torch.no_grad(), _quiet():
            program = torch.onnx.export(
                network,
                arguments,
                input_names=list(given),
                output_names=list(outputs),
                opset_version=OPSET,
                dynamic_shapes=shapes,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0][:200]
        raise SortalError(f"The network cannot be written as ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.value_info,
        *graph.initializer,
        *graph.input,
        *graph.output,
    ):
        del part.metadata_props[:]  # They hold stack traces, with this machine's paths.
    serialized = bytes(model.SerializeToString())
    _check(serialized, network, examples)
    return serialized


def _check(serialized: bytes, network: nn.Module, examples: dict[str, Tensor | None]) -> None:
    session = open_session(serialized)
    feeds = {one.name: np.asarray(examples[one.name]) for one in session.get_inputs()}
    with torch.no_grad():
        result = network(*examples.values())
    expected = (result[0] if isinstance(result, tuple) else result).numpy()
    gaps = abs(session.run(None, feeds)[0] - expected).max(axis=1)
    # The median, because rounding may tip a pooling threshold for the odd example.
    if not np.median(gaps) <= 1e-3 * (1 + abs(expected).max()):
        raise SortalError(
            f"The exported network differs from the trained one by {np.median(gaps):.2g}, so no "
            "model was written. Does its forward pass branch on its data, or draw random numbers?"
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, which users can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
