"""Static quantisation of a convolutional graph, for ONNX Runtime on a processor.

ONNX Runtime's own quantiser would put a float copy of the planes first, and the scores in bytes,
whose ties cost accuracy. Here bytes go straight in, and the last layers give floats.
"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...inference.onnx_file import Int8Form
from ...inference.runtimes import load_graph

# Without VNNI, two products of a byte and a weight are added in 16 bits: 2 × 255 × 64 still fits.
WEIGHT_LIMIT = 64
_OWN = "com.microsoft"  # the domain of ONNX Runtime's own operators
_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


class Bytes(NamedTuple):
    """A uint8 tensor that stands for (value - zero) × scale."""

    name: str
    scale: float
    zero: int = 0


class _Statistics(NamedTuple):
    highest: float
    means: np.ndarray  # of each channel


def quantized(model: onnx.ModelProto, planes: Bytes, samples: Sequence[np.ndarray]) -> Int8Form:
    """`planes` is the graph's channels-last input, as its first convolution sees it."""
    # The nodes before that convolution only turn the planes into floats.
    nodes = list(dropwhile(lambda node: node.op_type != "Conv", model.graph.node))
    watched = {node.input[0] for node in nodes if node.op_type == "Conv"}
    watched |= {node.output[0] for node in nodes if node.op_type in ("Relu", "Add")}
    graph = _Int8Graph(model, nodes, _calibrate(model, sorted(watched), samples))
    block, nodes[0] = graph.on_blocks(nodes[0])
    transposed = graph.add("Transpose", planes.name, perm=_TO_CHANNELS_FIRST)
    graph.bytes[nodes[0].input[0]] = planes._replace(name=transposed)
    for node in nodes:
        graph.convert(node)
    return Int8Form(graph.finished().SerializeToString(), block)


def _calibrate(
    model: onnx.ModelProto, names: Sequence[str], samples: Sequence[np.ndarray]
) -> dict[str, _Statistics]:
    probe = copy.deepcopy(model)
    del probe.graph.output[:]
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    run = load_graph(probe.SerializeToString(), "onnxruntime", gpu=None, threads=1)
    highest, means = defaultdict(list), defaultdict(list)
    for sample in samples:
        for name, values in zip(names, run(np.ascontiguousarray(sample[None])), strict=True):
            if values.ndim == 4:
                highest[name].append(values.max())
                means[name].append(values.mean((0, 2, 3)))
    return {
        name: _Statistics(max(*highest[name], 1e-6), np.mean(means[name], 0)) for name in highest
    }


class _Int8Graph:
    """Takes a float graph's nodes in order. What has no form in bytes stays as it is."""

    def __init__(
        self,
        model: onnx.ModelProto,
        nodes: Sequence[onnx.NodeProto],
        statistics: dict[str, _Statistics],
    ) -> None:
        self.model, self.statistics = model, statistics
        self.constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        for node in model.graph.node:
            if node.op_type == "Constant":
                self.constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in self.constants:
                self.constants[node.output[0]] = self.constants[node.input[0]]
        self.readers = defaultdict(list)
        for node in nodes:
            for name in node.input:
                self.readers[name].append(node)
        self.nodes: list[onnx.NodeProto] = []
        self.bytes: dict[str, Bytes] = {}  # by the name of the float tensor that each stands for

    def on_blocks(self, first: onnx.NodeProto) -> tuple[int, onnx.NodeProto]:
        """A first convolution whose windows tile the frame, as a 1×1 one on those blocks.

        Returns their side, and the node that takes the place of `first`.
        """
        settings, (planes, weights, *_) = _settings(first), first.input
        side = settings["strides"][0]
        tiles = settings["dilations"] == [1, 1] and _tiles(settings, side)
        if not tiles or len(self.readers[planes]) > 1:
            return 1, first
        by_pixel = self.constants[weights].transpose(_TO_CHANNELS_LAST)
        self.constants[weights] = by_pixel.reshape(len(by_pixel), -1, 1, 1)
        seen = self.statistics[planes]
        self.statistics[planes] = seen._replace(means=np.tile(seen.means, side**2))
        settings |= {"kernel_shape": [1, 1], "strides": [1, 1]}
        return side, helper.make_node("Conv", first.input, first.output, **settings)

    def convert(self, node: onnx.NodeProto) -> None:
        kind, (output, *_) = node.op_type, node.output
        first, *rest = [self.bytes.get(name) for name in node.input] or [None]
        settings = _settings(node)
        if output in self.constants or output in self.bytes:  # a ReLU is in its convolution
            return
        if kind == "Conv" and first and [n.op_type for n in self.readers[output]] == ["Relu"]:
            self._convolution(node, first, settings, self.readers[output][0].output[0])
        elif kind == "Conv" and first and _tiles(settings, 1):
            self._pointwise_to_floats(node, first)
        elif kind == "Resize" and first and (factor := self._repeats(node, settings)):
            self.bytes[output] = first._replace(name=self._enlarged(first.name, factor))
        elif kind == "Add" and first and rest[0] and first.zero == rest[0].zero == 0:
            scale = self.statistics[output].highest / 255
            inputs = *_operands(first), *_operands(rest[0]), np.float32(scale), np.uint8(0)
            self.bytes[output] = Bytes(self.add("QLinearAdd", *inputs, domain=_OWN), scale)
        else:
            floats = [self._as_floats(name) for name in node.input]
            self.nodes.append(helper.make_node(kind, floats, node.output, **settings))

    def add(self, kind: str, *inputs: Any, output: str = "", **settings: Any) -> str:
        """Append a node, and name its output. An input is a tensor's name, or a constant."""
        output = output or f"int8_{len(self.nodes)}"
        names = [v if isinstance(v, str) else f"{output}_{i}" for i, v in enumerate(inputs)]
        pairs = zip(names, inputs, strict=True)
        self.constants |= {name: np.asarray(v) for name, v in pairs if not isinstance(v, str)}
        self.nodes.append(helper.make_node(kind, names, [output], **settings))
        return output

    def finished(self) -> onnx.ModelProto:
        used = {name for node in self.nodes for name in node.input}
        constants = [numpy_helper.from_array(v, n) for n, v in self.constants.items() if n in used]
        planes = self.model.graph.input[0].name
        given = helper.make_tensor_value_info(planes, onnx.TensorProto.UINT8, [None] * 4)
        return helper.make_model(
            helper.make_graph(self.nodes, "int8", [given], self.model.graph.output, constants),
            opset_imports=[*self.model.opset_import, helper.make_opsetid(_OWN, 1)],
            ir_version=self.model.ir_version,
        )

    def _as_floats(self, name: str) -> str:
        given = self.bytes.get(name)
        return self.add("DequantizeLinear", *_operands(given)) if given else name

    def _convolution(
        self, node: onnx.NodeProto, given: Bytes, settings: dict[str, Any], output: str
    ) -> None:
        """With its ReLU: bytes that start at zero clip what is negative."""
        weights, scales, bias = self._rounded(node)
        scale = self.statistics[output].highest / 255
        whole_bias = np.rint(bias / (scales * given.scale)).clip(-(2**30), 2**30).astype(np.int32)
        inputs = *_operands(given), weights, scales, np.zeros(len(scales), np.int8)
        inputs += np.float32(scale), np.uint8(0), whole_bias
        self.bytes[output] = Bytes(self.add("QLinearConv", *inputs, **settings), scale)

    def _pointwise_to_floats(self, node: onnx.NodeProto, given: Bytes) -> None:
        weights, scales, bias = self._rounded(node)
        cells = self.add("Transpose", given.name, perm=_TO_CHANNELS_LAST)
        factors = cells, weights[:, :, 0, 0].T, np.float32(given.scale), scales
        zeros = np.uint8(given.zero), np.zeros(len(scales), np.int8)
        values = self.add("MatMulIntegerToFloat", *factors, *zeros, bias, domain=_OWN)
        self.add("Transpose", values, output=node.output[0], perm=_TO_CHANNELS_FIRST)

    def _repeats(self, resize: onnx.NodeProto, settings: dict[str, Any]) -> int | None:
        """How often it repeats each row and column, if that is all that it does."""
        factors = self.constants.get(resize.input[2], np.zeros(4)).tolist()
        whole = int(factors[-1])
        return whole if settings["mode"] == b"nearest" and factors == [1, 1, whole, whole] else None

    def _enlarged(self, name: str, factor: int) -> str:
        """By copying whole cells and rows; Resize would go byte by byte."""
        cells = self.add("Transpose", name, perm=_TO_CHANNELS_LAST)
        shape = self.add(
            "Mul", self.add("Shape", cells), np.array([1, factor, factor, 1], np.int64)
        )
        wider = self.add("Concat", *[cells] * factor, axis=3)
        rows = self.add("Reshape", wider, np.array([0, 0, -1], np.int64))
        repeated = self.add("Reshape", self.add("Concat", *[rows] * factor, axis=2), shape)
        return self.add("Transpose", repeated, perm=_TO_CHANNELS_FIRST)

    def _rounded(self, node: onnx.NodeProto) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Weights, each filter's scale, and a bias that makes up for the rounding's mean error."""
        weights = self.constants[node.input[1]]
        bias = self.constants[node.input[2]] if len(node.input) > 2 else np.zeros(len(weights))
        scales = np.maximum(abs(weights).max((1, 2, 3), keepdims=True), 1e-6) / WEIGHT_LIMIT
        whole = np.rint(weights / scales)
        means = self.statistics[node.input[0]].means.reshape(-1, weights.shape[1])  # by group
        errors = (weights - whole * scales).sum((2, 3))
        bias = bias + (errors * means.repeat(len(weights) // len(means), 0)).sum(1)
        return whole.astype(np.int8), scales.ravel().astype(np.float32), bias.astype(np.float32)


def _operands(tensor: Bytes) -> tuple[Any, ...]:
    return tensor.name, np.float32(tensor.scale), np.uint8(tensor.zero)


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _tiles(convolution: dict[str, Any], side: int) -> bool:
    plain = convolution["group"] == 1 and not any(convolution["pads"])
    return plain and convolution["kernel_shape"] == convolution["strides"] == [side, side]
