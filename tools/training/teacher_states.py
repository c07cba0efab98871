"""Model-labelled states for the hands in the mask sets, which show more people and places than the clips do.

The teacher is DINOv2 with a logistic head, fitted to the training clips and to rendered crops.
"""

import itertools
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import AutoModel

from tools.training import sources
from tools.training.real_views import head_crops, real_views
from tools.training.stills import load_stills, unpacked
from wearcam.learning.finetuning.nets import SegmentationNet
from wearcam.learning.logistic import fit_logistic
from wearcam.perception.heads import HEAD

TEACHER_LABELS = "teacher-states.npz"
_TEACHER = "facebook/dinov2-small"
_SIDE_PX = 140
_RENDERED_COUNT = 1500
_MIN_LOGIT = 0.8


def _features(pictures: list[np.ndarray]) -> np.ndarray:
    teacher, found = AutoModel.from_pretrained(_TEACHER).eval(), []
    for start in range(0, len(pictures), 16):
        batch = np.stack(
            [
                cv2.resize(picture[16:-16, 16:-16, ::-1], (_SIDE_PX, _SIDE_PX))
                for picture in pictures[start : start + 16]
            ]
        )
        brightened = batch * np.maximum(90 / (batch.mean(axis=(1, 2, 3), keepdims=True) + 1), 1)
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            tokens = teacher(torch.from_numpy((brightened - 114) / 58).float().permute(0, 3, 1, 2)).last_hidden_state
        centre = tokens[:, 1:].unflatten(1, (10, 10))[:, 2:8, 2:8].mean((1, 2))
        found.append(torch.cat([tokens[:, 0], centre], dim=1).float().numpy())
    return np.concatenate(found)


def fit_teacher(data: Path, work: Path, segmenter: SegmentationNet) -> Callable[[list[np.ndarray]], np.ndarray]:
    head_sets = [name for name in sources.TRAINING_SETS if name.endswith("-head")]
    real = [
        view
        for clip in sources.clips(data, head_sets)
        for view in real_views(clip, segmenter, 6)
        if view.stream == HEAD
    ]
    rendered = list(
        itertools.islice((each for each in load_stills(work / "stills", "hands") if "head" in each), _RENDERED_COUNT)
    )
    pictures = [view.picture for view in real] + [unpacked(each["head"][0]) for each in rendered]
    is_active = np.array([view.active for view in real] + [each["active"] for each in rendered], bool)
    weights, bias = fit_logistic(_features(pictures), is_active, ridge=0.05)
    return lambda crops: _features(crops) @ weights + bias


def write_teacher_states(data: Path, work: Path, segmenter: SegmentationNet) -> None:
    pictures = (each for each in sources.masked_pictures(data, unseen=False) if each.source != "egoengine")
    crops = [crop for picture in pictures for crop in head_crops(picture.image_bgr, segmenter).values()]
    logits = fit_teacher(data, work, segmenter)(crops)
    is_sure = np.abs(logits) >= _MIN_LOGIT
    np.savez(work / TEACHER_LABELS, crops=np.array(crops)[is_sure], active=logits[is_sure] > 0)
