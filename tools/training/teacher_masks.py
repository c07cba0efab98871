"""Model-labelled hand masks for the training clips, which have sleeves and tools that the mask sets lack.

MediaPipe points at each hand and SAM 2 outlines it. They are written as one more mask set.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm
from transformers import Sam2Config, Sam2Model, Sam2Processor

from tools.mediapipe_env import find_landmarks
from tools.training import sources
from wearcam.recording.labels import read_labels
from wearcam.vocabulary import HANDS

_TEACHER = "facebook/sam2.1-hiera-tiny"
_FRAME_STEPS = {"taco-head": 20, "dwm-head": 8, "ph2d-head": 6, "egoloc-head": 4, "pour-head": 6}
_SIDE_PX = 512  # half of what SAM 2 was trained at: a quarter of the time, and hands are large
_BACK_OF_HAND = [[0, 5], [0, 17], [0, 9], [1, 2], [5, 9]]  # midpoints of these landmarks are seldom hidden


def _teacher() -> tuple[Sam2Processor, Sam2Model]:
    config: Any = Sam2Config.from_pretrained(_TEACHER)
    config.prompt_encoder_config.image_size = _SIDE_PX
    config.vision_config.backbone_feature_sizes = [[_SIDE_PX // stride] * 2 for stride in (4, 8, 16)]
    processor = Sam2Processor.from_pretrained(_TEACHER, size={"height": _SIDE_PX, "width": _SIDE_PX})
    processor.target_size = _SIDE_PX
    return processor, Sam2Model.from_pretrained(_TEACHER, config=config).eval()


def write_teacher_masks(data: Path, work: Path) -> None:
    processor, teacher = _teacher()
    for clip in tqdm(sources.clips(data, list(_FRAME_STEPS)), desc="teacher masks"):
        folder, video = work / "masks.partial" / clip.parent.name, clip / "head.mp4"
        (landmarks,) = find_landmarks([video], _FRAME_STEPS[clip.parent.name])
        labels = read_labels(clip / "labels.csv")
        for index, (t_s, frame) in enumerate(sources.video_frames(video, 1)):
            hands = sorted(
                np.array([hand["picture"] for hand in landmarks.get(str(index), [])]).reshape(-1, 21, 2)
                * frame.shape[1::-1],
                key=lambda hand: hand[0, 0],
            )
            values = [1, 2]
            if len(hands) < 2:
                near = (label for label in labels if label.start_s - 0.5 <= t_s < label.end_s + 0.5)
                values = sorted({HANDS.index(label.hand) + 1 for label in near})
            # A frame in which a hand was missed would teach that hands are background.
            if not hands or len(hands) != len(values):
                continue
            boxes = [
                np.concatenate([hand.min(axis=0), hand.max(axis=0)])
                + np.ptp(hand, axis=0).max() * np.array([-1, -1, 1, 1]) / 8
                for hand in hands
            ]
            inputs = processor(
                images=cv2.cvtColor(cv2.convertScaleAbs(frame, alpha=max(1, 110 / frame.mean())), cv2.COLOR_BGR2RGB),
                input_boxes=[[box.tolist() for box in boxes]],
                input_points=[[hand[_BACK_OF_HAND].mean(axis=1).tolist() for hand in hands]],
                input_labels=[[[1] * len(_BACK_OF_HAND)] * len(hands)],
                return_tensors="pt",
            )
            with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
                logits = teacher(**inputs, multimask_output=False).pred_masks[0, :, 0].float().numpy()
            layers = [np.zeros(frame.shape[:2])] + [cv2.resize(layer, frame.shape[1::-1]) for layer in logits]
            mask = np.array([0, *values], np.uint8)[np.argmax(layers, axis=0)]
            for kind, suffix, picture in (("images", "jpg", frame), ("masks", "png", mask)):
                (folder / kind).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(folder / kind / f"{clip.name}_{index}.{suffix}"), picture)
    (work / "masks.partial").rename(work / "masks")
