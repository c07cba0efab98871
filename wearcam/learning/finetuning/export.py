"""Exports the PyTorch nets to ONNX, and keeps their weights beside the exports."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from safetensors.torch import load_file, save
from torch import nn

from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, VIEW_SIZE_PX, SegmentationNet, StateNet
from wearcam.perception.model import SEGMENTATION_NET, STATE_NET

_OPSET, _IR_VERSION = 18, 9  # old enough for the ONNX Runtime builds on Jetsons


def _weights_path(graph_path: Path) -> Path:
    return graph_path.with_suffix(".safetensors")


def _export(net: nn.Module, path: Path, example: dict[str, torch.Tensor], outputs: list[str], **options: Any) -> None:
    # Weights are stored at half size, and the export is made from those, so that the two agree.
    halved = {name: value.half() if value.ndim > 1 else value for name, value in net.state_dict().items()}
    _weights_path(path).write_bytes(save({name: value.contiguous() for name, value in halved.items()}))
    net.load_state_dict(halved)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            net.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=outputs,
            opset_version=_OPSET,
            verbose=False,
            **options,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = _IR_VERSION
    graph = model.graph
    # The exporter notes where each node came from, with the paths of this machine.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    onnx.save(model, path)


def export_state_net(net: StateNet, folder: Path) -> None:
    example = {
        "pictures": torch.zeros(3, VIEW_SIZE_PX, VIEW_SIZE_PX, 3, dtype=torch.uint8),
        "routing": torch.zeros(2, 2, 3),
    }
    count = torch.export.Dim("pictures", min=1, max=4)
    outputs = ["features", "active", "gesture", "object", "hand_seen", "descriptor"]
    _export(net, folder / STATE_NET, example, outputs, dynamic_shapes=({0: count}, {2: count}))


def export_segmentation_net(net: SegmentationNet, folder: Path) -> None:
    width, height = SEGMENTER_SIZE_PX
    _export(
        net, folder / SEGMENTATION_NET, {"picture": torch.zeros(1, height, width, 3, dtype=torch.uint8)}, ["logits"]
    )


def load_state_net(folder: Path) -> StateNet:
    weights = load_file(_weights_path(folder / STATE_NET))
    net = StateNet(len(weights["gesture.bias"]), len(weights["object.bias"]))
    net.load_state_dict(weights)
    return net.eval()


def load_segmentation_net(folder: Path) -> SegmentationNet:
    net = SegmentationNet()
    net.load_state_dict(load_file(_weights_path(folder / SEGMENTATION_NET)))
    return net.eval()
