"""Building ONNX graphs from NumPy weights."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

OPSET = 20
IR_VERSION = 9


def _described(name: str, dtype: type, shape: Sequence[int | str] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def _content(tensor: onnx.TensorProto) -> tuple[int, tuple[int, ...], bytes]:
    return tensor.data_type, tuple(tensor.dims), hashlib.sha256(tensor.raw_data).digest()


class Graph:
    """An ONNX model under construction. Values are names; arrays become constants."""

    def __init__(self, serialized: bytes | None = None) -> None:
        """Start empty, or go on from a finished graph, whose outputs become inner values."""
        if serialized is None:
            self.model = helper.make_model(
                helper.make_graph([], "sortal", [], []),
                opset_imports=[helper.make_opsetid("", OPSET)],
                ir_version=IR_VERSION,
            )
        else:
            self.model = onnx.load_from_string(serialized)
            del self.model.graph.output[:]

    def input(self, name: str, dtype: type, shape: Sequence[int | str]) -> str:
        if all(known.name != name for known in self.model.graph.input):
            self.model.graph.input.append(_described(name, dtype, shape))
        return name

    def output(self, name: str, dtype: type, shape: Sequence[int | str] | None) -> None:
        self.model.graph.output.append(_described(name, dtype, shape))

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant_{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node with one output."""
        return self.node(operator, inputs, [name], **attributes)[0]

    def node(
        self, operator: str, inputs: Sequence[Any], outputs: Sequence[str], **attributes: Any
    ) -> list[str]:
        """Add a node. Outputs given as '' get names of their own."""
        nodes = self.model.graph.node
        names = [given or f"value_{len(nodes)}_{i}" for i, given in enumerate(outputs)]
        values = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        nodes.append(helper.make_node(operator, values, names, **attributes))
        return names

    def cast(self, value: str, dtype: type) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def include(
        self, serialized: bytes, inputs: Mapping[str, str] = {}, *, share: bool = False
    ) -> list[str]:
        """Copy another graph in, and give its outputs.

        Its inputs are fed by the given values, or else become inputs of this graph too.
        With `share`, weights that this graph has already are not copied again.
        """
        other = onnx.load_from_string(serialized)
        prefix = f"part_{len(self.model.graph.node)}/"
        shared = [one for one in other.graph.input if one.name not in inputs]
        known = {one.name: one for one in self.model.graph.input}
        for one in shared:
            if one.name not in known:
                self.model.graph.input.append(one)
            elif one.type.tensor_type.shape.dim[0].dim_value:  # It takes no batches.
                known[one.name].CopyFrom(one)
        for one in other.graph.input:
            self("Identity", inputs.get(one.name, one.name), name=prefix + one.name)
        compose.add_prefix_graph(other.graph, prefix, inplace=True)
        twins = self._twins(other.graph.initializer) if share else {}
        for node in other.graph.node:
            node.input[:] = [twins.get(name) or name for name in node.input]
        self.model.graph.node.extend(other.graph.node)
        self.model.graph.initializer.extend(
            one for one in other.graph.initializer if not twins.get(one.name)
        )
        return [one.name for one in other.graph.output]

    def _twins(self, tensors: Iterable[onnx.TensorProto]) -> dict[str, str | None]:
        held = {_content(one): one.name for one in self.model.graph.initializer if one.dims}
        return {one.name: held.get(_content(one)) for one in tensors if len(one.raw_data) > 1024}

    def finish(
        self,
        outputs: Mapping[str, Sequence[int | str] | None],
        metadata: Mapping[str, str] = {},
        dtype: type = np.float32,
    ) -> bytes:
        """The serialized model, with these values as its outputs."""
        for name, shape in outputs.items():
            self.output(name, dtype, shape)
        self.model.producer_name = "sortal"
        helper.set_model_props(self.model, dict(metadata))
        return bytes(self.model.SerializeToString())
