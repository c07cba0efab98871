"""Exports the PyTorch nets to ONNX, and keeps their weights beside the exports."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import nn

from wearcam.errors import WearcamError
from wearcam.learning.finetuning.int8 import write_int8
from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, VIEW_SIZE_PX, SegmentationNet, StateNet
from wearcam.learning.finetuning.objective import View
from wearcam.learning.finetuning.onnx_file import write_onnx
from wearcam.perception.model import INT8_STATE_NET, MULTIMODAL_NET, SEGMENTATION_NET, STATE_NET

_CALIBRATION_BATCHES = 8


def _weights_path(graph_path: Path) -> Path:
    return graph_path.with_suffix(".safetensors")


def _export(net: nn.Module, path: Path, example: dict[str, torch.Tensor], outputs: list[str], **options: Any) -> None:
    # Weights are stored at half size, and the export is made from those, so that the two agree.
    halved = {name: value.half() if value.ndim > 1 else value for name, value in net.state_dict().items()}
    _weights_path(path).write_bytes(save({name: value.contiguous() for name, value in halved.items()}))
    net.load_state_dict(halved)
    write_onnx(net, path, example, outputs, **options)


def export_state_net(net: StateNet, folder: Path, batch: Callable[[np.random.Generator], list[View]]) -> None:
    """`batch` draws training views, on which the int8 form is calibrated."""
    example = {
        "pictures": torch.zeros(3, VIEW_SIZE_PX, VIEW_SIZE_PX, 3, dtype=torch.uint8),
        "routing": torch.zeros(2, 2, 3),
    }
    count = torch.export.Dim("pictures", min=1, max=4)
    outputs = ["features", "active", "gesture", "object", "sight", "descriptor"]
    _export(net, folder / STATE_NET, example, outputs, dynamic_shapes=({0: count}, {2: count}))
    rng = np.random.default_rng(0)
    pictures = np.stack([view.picture for _ in range(_CALIBRATION_BATCHES) for view in batch(rng)])
    write_int8(folder / STATE_NET, folder / INT8_STATE_NET, pictures)


def export_segmentation_net(net: SegmentationNet, folder: Path) -> None:
    width, height = SEGMENTER_SIZE_PX
    _export(
        net, folder / SEGMENTATION_NET, {"picture": torch.zeros(1, height, width, 3, dtype=torch.uint8)}, ["logits"]
    )


def export_multimodal_net(net: nn.Module, folder: Path) -> None:
    channels = {"picture": 3, "thermal": 1, "depth": 2}
    example = {
        name: torch.zeros(1, *SEGMENTER_SIZE_PX[::-1], count, dtype=torch.uint8) for name, count in channels.items()
    }
    _export(net, folder / MULTIMODAL_NET, example, ["logits"])


def _weights(graph_path: Path) -> dict[str, torch.Tensor]:
    if not (path := _weights_path(graph_path)).exists():
        raise WearcamError(f"model folder {path.parent} has no {path.name} to train from; copy the whole folder again")
    return load_file(path)


def load_state_net(folder: Path) -> StateNet:
    weights = _weights(folder / STATE_NET)
    net = StateNet(len(weights["gesture.bias"]), len(weights["object.bias"]))
    net.load_state_dict(weights)
    return net.eval()


def load_segmentation_net(folder: Path) -> SegmentationNet:
    net = SegmentationNet()
    net.load_state_dict(_weights(folder / SEGMENTATION_NET))
    return net.eval()
