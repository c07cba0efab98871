"""Makes the int8 form of the state net, which CPUs with dot-product instructions run in much less time."""

import logging
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wearcam.perception.runtime import Net, onnxruntime

_BATCH = 4
_MIN_PEAK_SHARE = 0.3  # of the median channel's; one that hardly fires in these pictures may do so in others


def _weights(graph: onnx.GraphProto, name: str) -> onnx.TensorProto:
    return next(each for each in graph.initializer if each.name == name)


def _scale(tensor: onnx.TensorProto, factors: np.ndarray, axis: int) -> None:
    values = numpy_helper.to_array(tensor)
    scaled = np.moveaxis(np.moveaxis(values, axis, -1) * factors, -1, axis)
    tensor.CopyFrom(numpy_helper.from_array(scaled.astype(values.dtype), tensor.name))


def _channel_groups(graph: onnx.GraphProto) -> dict[str, str]:
    """By feature map. Maps that only ReLUs and sums lie between must scale their channels alike."""
    groups: dict[str, str] = {}
    for node in graph.node:
        if node.op_type == "Conv":
            groups[node.output[0]] = node.output[0]
        elif node.op_type in ("Relu", "Add") and groups.keys() >= set(node.input):
            joined = {groups[name] for name in node.input}
            groups |= dict.fromkeys([*node.output, *(name for name in groups if groups[name] in joined)], node.name)
    return groups


def _channel_peaks(model: onnx.ModelProto, groups: dict[str, str], batches: list[dict]) -> dict[str, np.ndarray]:
    # A convolution and its ReLU become one step, so what lies between them is never rounded.
    rounded = sorted(groups.keys() - {node.input[0] for node in model.graph.node if node.op_type == "Relu"})
    probe = onnx.load_from_string(model.SerializeToString())
    probe.graph.ClearField("output")
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, rounded))
    net, peaks = Net(probe.SerializeToString(), "cpu"), defaultdict[str, np.ndarray](partial(np.zeros, 1))
    for batch in batches:
        for name, values in zip(rounded, net(*batch.values()), strict=True):
            peaks[groups[name]] = np.maximum(peaks[groups[name]], np.abs(values).max(axis=(0, 2, 3)))
    return peaks


def _even_out_channels(model: onnx.ModelProto, batches: list[dict]) -> None:
    """A map's channels share 256 levels, so a loud one would drown the rest. In float this changes no answer."""
    graph, groups = model.graph, _channel_groups(model.graph)
    for group, peaks in _channel_peaks(model, groups, batches).items():
        inside = [node for node in graph.node if groups.get(node.output[0]) == group]
        readers = [node for node in graph.node if node not in inside and group in map(groups.get, node.input)]
        if any(node.op_type != "Conv" for node in readers) or not np.median(peaks):
            continue
        kernels = [_weights(graph, node.input[1]) for node in readers]
        # A depthwise kernel has levels of its own for each channel. Any other takes over half of the unevenness.
        axes = [int(kernel.dims[1] > 1) for kernel in kernels]
        factors = np.maximum(peaks / np.median(peaks), _MIN_PEAK_SHARE) ** (0.5 if any(axes) else 1)
        for name in (name for node in inside if node.op_type == "Conv" for name in node.input[1:]):
            _scale(_weights(graph, name), 1 / factors, axis=0)
        for kernel, axis in zip(kernels, axes, strict=True):
            _scale(kernel, factors, axis)


def _add_fourth_colour(graph: onnx.GraphProto) -> None:
    """ONNX Runtime's fast int8 convolution wants channels in fours, and its Pad is slower than this product."""
    index, transpose = next((index, node) for index, node in enumerate(graph.node) if node.op_type == "Transpose")
    kernel = _weights(graph, graph.node[index + 1].input[1])
    padded = np.pad(numpy_helper.to_array(kernel), [(0, 0), (0, 1), (0, 0), (0, 0)])
    kernel.CopyFrom(numpy_helper.from_array(padded, kernel.name))
    graph.initializer.append(numpy_helper.from_array(np.eye(3, 4, dtype=np.float32), "to_four_colours"))
    widen = helper.make_node("MatMul", [transpose.input[0], "to_four_colours"], ["four_colours"], "widen")
    transpose.input[0] = "four_colours"
    graph.node.insert(index, widen)
    graph.ClearField("value_info")


def write_int8(graph_path: Path, out: Path, pictures: np.ndarray) -> None:
    """`pictures` are typical inputs, which set the range of each feature map. Only the encoder is rounded."""
    onnxruntime()
    from onnxruntime import quantization

    model = onnx.load(graph_path)
    batches = [
        {"pictures": part, "routing": np.zeros((2, 2, _BATCH), np.float32)}
        for part in np.split(pictures[: len(pictures) // _BATCH * _BATCH], len(pictures) // _BATCH)
    ]
    _even_out_channels(model, batches)
    _add_fourth_colour(model.graph)
    encoder = _channel_groups(model.graph)
    logging.disable(logging.WARNING)  # it gives advice through the root logger
    try:
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, evened := Path(folder, "evened.onnx"))
            quantization.quantize_static(
                evened,
                out,
                SimpleNamespace(get_next=partial(next, iter(batches), None)),
                nodes_to_quantize=[node.name for node in model.graph.node if node.output[0] in encoder],
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True},  # clipping a rare peak costs less than coarser levels
            )
    finally:
        logging.disable(logging.NOTSET)
