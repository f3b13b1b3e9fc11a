"""A small builder of ONNX graphs."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

CONTRIB = "com.microsoft"


class Graph:
    """An ONNX graph under construction, whose values go by name."""

    def __init__(self) -> None:
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, dtype: type, shape: list[int | str]) -> str:
        """Add an input and return its name. A string in `shape` is a size that may vary."""
        self._inputs.append(helper.make_tensor_value_info(name, _element(dtype), shape))
        return name

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add a node and return the name of its output. Arrays among the inputs become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def serialise(self, outputs: list[str], dtype: type = np.float32) -> bytes:
        """Return the model that computes these outputs."""
        described = [helper.make_tensor_value_info(name, _element(dtype), None) for name in outputs]
        graph = helper.make_graph(self._nodes, "partsight", self._inputs, described, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _element(dtype: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
