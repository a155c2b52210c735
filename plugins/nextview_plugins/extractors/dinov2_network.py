"""The first layers of DINOv2 (Oquab et al., 2023), built from its published weights as an ONNX graph in int8."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

PATCH_PX = 14
HEAD_WIDTH = 64
_RUNTIME = "com.microsoft"  # the domain of onnxruntime's fused operators
_MEAN, _SD = np.array([0.485, 0.456, 0.406]) * 255, np.array([0.229, 0.224, 0.225]) * 255  # ImageNet's
_WEIGHT_RANGE = 63  # seven bits, since eight can overflow on x86 processors that lack VNNI


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """The name of the result. An input is a name or an array."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [result := f"value{len(self.nodes)}"], **attributes))
        return result

    def linear(self, tokens: str, weight: Any, bias: Any) -> str:
        step = np.abs(weight).max(1).clip(1e-12) / _WEIGHT_RANGE
        rounded = np.round(weight / step[:, None]).astype(np.int8)
        return self.apply("DynamicQuantizeMatMul", tokens, rounded.T, step, "", bias, domain=_RUNTIME)

    def _constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), f"constant{len(self.constants)}"))
        return self.constants[-1].name


def convert(weights_file: Path, layers: int) -> tuple[bytes, Any]:
    """The graph, and the places (side, side, D) to add to patches.

    The graph takes `pixels` (N, 14 * 14 * 3), which are RGB from 0 to 255, and `places` (N, D). It gives (1, N + 1, D).
    """
    graph = _Graph()
    with safe_open(weights_file, "numpy") as file:

        def pair(name: str) -> tuple[Any, Any]:
            return file.get_tensor(f"{name}.weight"), file.get_tensor(f"{name}.bias")

        def normalised(tokens: str, name: str) -> str:
            return graph.apply("LayerNormalization", tokens, *pair(name), epsilon=1e-6)

        def added(tokens: str, branch: str, name: str, gain: str) -> str:
            scale, (weight, bias) = file.get_tensor(f"{gain}.lambda1"), pair(name)
            return graph.apply("Add", tokens, graph.linear(branch, weight * scale[:, None], bias * scale))

        places = file.get_tensor("embeddings.position_embeddings")[0]
        side, width = round(len(places) ** 0.5), places.shape[1]
        weight, bias = pair("embeddings.patch_embeddings.projection")
        weight = weight.transpose(0, 2, 3, 1) / _SD
        bias = bias - (weight * _MEAN).sum((1, 2, 3))
        patches = graph.apply("Gemm", "pixels", weight.reshape(width, -1).T.astype(np.float32), bias.astype(np.float32))
        first = file.get_tensor("embeddings.cls_token")[0] + places[:1]
        tokens = graph.apply("Concat", first, graph.apply("Add", patches, "places"), axis=0)
        tokens = graph.apply("Unsqueeze", tokens, np.array([0]))
        for layer in (f"encoder.layer.{number}" for number in range(layers)):
            branch = normalised(tokens, f"{layer}.norm1")
            parts = [
                graph.linear(branch, *pair(f"{layer}.attention.attention.{part}")) for part in ("query", "key", "value")
            ]
            branch = graph.apply("MultiHeadAttention", *parts, num_heads=width // HEAD_WIDTH, domain=_RUNTIME)
            tokens = added(tokens, branch, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
            branch = graph.linear(normalised(tokens, f"{layer}.norm2"), *pair(f"{layer}.mlp.fc1"))
            branch = graph.apply("FastGelu", branch, domain=_RUNTIME)
            tokens = added(tokens, branch, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")
        result = graph.apply("LpNormalization", normalised(tokens, "layernorm"))

    shapes = {"pixels": ["n", 3 * PATCH_PX**2], "places": ["n", width], result: [1, "tokens", width]}
    *inputs, output = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items())
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )
    return model.SerializeToString(), places[1:].reshape(side, side, -1)
