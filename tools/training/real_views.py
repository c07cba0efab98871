"""Real pictures as the state net sees them."""

from pathlib import Path

import cv2
import numpy as np
import torch

from tools.training import sources
from tools.training.stills import CROP_MARGIN, STORED_CROP_PX, as_right_hand
from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, SegmentationNet
from wearcam.learning.finetuning.objective import View
from wearcam.perception.heads import HEAD, WRIST
from wearcam.perception.pictures import resized
from wearcam.perception.regions import crop_region, hand_regions
from wearcam.recording.labels import read_labels, states_at
from wearcam.vocabulary import HANDS, Hand


def head_crops(frame: np.ndarray, segmenter: SegmentationNet) -> dict[Hand, np.ndarray]:
    with torch.no_grad():
        regions = hand_regions(segmenter(torch.from_numpy(resized(frame, SEGMENTER_SIZE_PX)[None]))[0].numpy())
    return {
        hand: as_right_hand(crop_region(frame, region, STORED_CROP_PX, CROP_MARGIN), hand)
        for hand, region in zip(HANDS, regions, strict=True)
        if region
    }


def real_views(clip: Path, segmenter: SegmentationNet, step: int) -> list[View]:
    """The labelled wrist pictures and head crops of one clip, all as right hands."""
    labels, views = read_labels(clip / "labels.csv"), []
    for video in sorted(clip.glob("*.mp4")):
        for t_s, frame in sources.video_frames(video, step):
            small = cv2.resize(frame, (192, 136), interpolation=cv2.INTER_AREA)
            wrists = {hand: as_right_hand(small, hand) for hand in HANDS if hand == video.stem}
            for hand, picture in (wrists or head_crops(frame, segmenter)).items():
                if (active := int(states_at(labels, hand, np.array([t_s]))[0])) >= 0:
                    views.append(View(picture, WRIST if wrists else HEAD, active))
    return views
