"""Model-labelled hand masks for the training clips, which have sleeves and tools that the mask sets lack.

MediaPipe points at each hand and SAM 2 outlines it. They are written as one more mask set.
"""

import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm
from transformers import Sam2Model, Sam2Processor

from tools.training import sources
from wearcam.recording.labels import read_labels
from wearcam.vocabulary import HANDS

_TEACHER = "facebook/sam2.1-hiera-tiny"
_FRAME_STEPS = {"taco-head": 8, "dwm-head": 4}
_BACK_OF_HAND = [[0, 5], [0, 17], [0, 9], [1, 2], [5, 9]]  # midpoints of these landmarks are seldom hidden


def write_teacher_masks(data: Path, work: Path, mediapipe_python: Path) -> None:
    processor, teacher = Sam2Processor.from_pretrained(_TEACHER), Sam2Model.from_pretrained(_TEACHER).eval()
    for clip in tqdm(sources.clips(data, list(_FRAME_STEPS)), desc="teacher masks"):
        folder, video = work / "masks" / clip.parent.name, clip / "head.mp4"
        command = [
            mediapipe_python,
            Path(__file__).with_name("landmarks.py"),
            video,
            str(_FRAME_STEPS[clip.parent.name]),
        ]
        landmarks = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        values = sorted({HANDS.index(label.hand) + 1 for label in read_labels(clip / "labels.csv")})
        for index, (_, frame) in enumerate(sources.video_frames(video, 1)):
            hands = sorted(
                np.array(landmarks.get(str(index), [])).reshape(-1, 21, 2) * frame.shape[1::-1],
                key=lambda hand: hand[0, 0],
            )
            # A frame in which a hand was missed would teach that hands are background.
            if len(hands) != len(values):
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
