"""DINOv2's features of training pictures, which the small trunk learns to imitate."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel

from wearcam.learning.finetuning.loop import DEVICE
from wearcam.learning.finetuning.objective import TEACHER_CHANNELS, TEACHER_GRID

_TEACHER = "facebook/dinov2-small"
_PATCHES, _PATCH_PX = 2 * TEACHER_GRID, 14


class Dino:
    """`sample` fixes the centre of the features, and the directions in which the grid is kept."""

    def __init__(self, sample: np.ndarray) -> None:
        self._net = AutoModel.from_pretrained(_TEACHER, dtype=torch.bfloat16).to(DEVICE).eval()
        summary, cells = self._features(torch.from_numpy(sample).to(DEVICE))
        self._summary_mean, self._cell_mean = summary.mean(0), cells.mean((0, 1, 2))
        centred = (cells - self._cell_mean).flatten(0, 2).cpu()
        self._directions = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -TEACHER_CHANNELS:].to(DEVICE)

    @torch.no_grad()
    def _features(self, pictures_bgr: Tensor) -> tuple[Tensor, Tensor]:
        pixels = pictures_bgr.flip(3).permute(0, 3, 1, 2).float()
        brightened = pixels * (100 / (pixels.mean((1, 2, 3), keepdim=True) + 1)).clamp(min=1)
        enlarged = functional.interpolate((brightened - 114) / 58, _PATCHES * _PATCH_PX, mode="bilinear")
        tokens = self._net(enlarged.bfloat16()).last_hidden_state.float()
        return tokens[:, 0], tokens[:, 1:].reshape(len(tokens), TEACHER_GRID, 2, TEACHER_GRID, 2, -1).mean((2, 4))

    def __call__(self, pictures_bgr: Tensor) -> tuple[Tensor, Tensor]:
        summary, cells = self._features(pictures_bgr)
        return summary - self._summary_mean, ((cells - self._cell_mean) @ self._directions).permute(0, 3, 1, 2)
