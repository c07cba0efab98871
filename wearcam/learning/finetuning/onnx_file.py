"""Writes a PyTorch net as one ONNX file."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

_OPSET, _IR_VERSION = 18, 9  # old enough for the ONNX Runtime builds on Jetsons


def write_onnx(
    net: nn.Module, path: Path, example: dict[str, torch.Tensor], outputs: list[str], **options: Any
) -> None:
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
