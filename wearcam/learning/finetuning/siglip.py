"""Fetches SigLIP from its makers, and turns it into the two ONNX nets that name objects."""

import shutil
import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from transformers import SiglipModel

from wearcam.learning.finetuning.onnx_file import write_onnx
from wearcam.perception import words


class _PictureNet(nn.Module):
    def __init__(self, siglip: SiglipModel) -> None:
        super().__init__()
        self.tower = siglip.vision_model

    def forward(self, pictures_bgr: Tensor) -> Tensor:
        pixels = pictures_bgr.float().flip(3).permute(0, 3, 1, 2) / 127.5 - 1
        return nn.functional.normalize(self.tower(pixel_values=pixels).pooler_output)


class _TextNet(nn.Module):
    def __init__(self, siglip: SiglipModel) -> None:
        super().__init__()
        self.tower = siglip.text_model

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.normalize(self.tower(input_ids=tokens).pooler_output)


def write_naming_model(source: str, folder: Path) -> None:
    """`source` is a name on the Hugging Face hub, or a folder."""
    siglip = SiglipModel.from_pretrained(source, use_safetensors=True, attn_implementation="eager")
    tokenizer = Path(source, words.TOKENIZER) if Path(source).is_dir() else hf_hub_download(source, words.TOKENIZER)
    examples = {
        words.PICTURE_NET: (
            _PictureNet(siglip),
            torch.zeros(1, words.PICTURE_PX, words.PICTURE_PX, 3, dtype=torch.uint8),
        ),
        words.TEXT_NET: (_TextNet(siglip), torch.zeros(1, words.TEXT_TOKENS, dtype=torch.int64)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as draft:
        for name, (net, example) in examples.items():
            write_onnx(net, whole := Path(draft, "whole.onnx"), {"input": example}, ["vector"])
            quantize_dynamic(
                whole, Path(draft, name), ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
            )
        shutil.copyfile(tokenizer, Path(draft, words.TOKENIZER))
        for name in words.FILES:
            Path(draft, name).replace(folder / name)
