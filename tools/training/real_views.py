"""Real pictures as the state net sees them, all as right hands."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from tools.training import sources
from tools.training.stills import CROP_MARGIN, STORED_CROP_PX
from wearcam.learning.finetuning.nets import SEGMENTER_SIZE_PX, SegmentationNet
from wearcam.learning.finetuning.objective import UNLABELLED, View
from wearcam.perception.heads import HEAD, WRIST
from wearcam.perception.pictures import resized
from wearcam.perception.regions import crop_region
from wearcam.perception.segmentation import HandMap
from wearcam.perception.watcher import as_right_hand
from wearcam.recording.labels import read_labels, states_at
from wearcam.vocabulary import HANDS, Hand

_MASK_SET_STATES = Path(__file__).with_name("mask_set_states.csv")  # model-labelled; unclear hands have no row


def head_views(frame: np.ndarray, segmenter: SegmentationNet, outline: np.ndarray | None = None) -> dict[Hand, View]:
    """A crop of each hand that is found. Its mask is the hands' `outline`, by default the segmenter's."""
    with torch.no_grad():
        found = HandMap.of(segmenter(torch.from_numpy(resized(frame, SEGMENTER_SIZE_PX)[None]))[0].numpy())
    if outline is None:
        outline = found.mask((frame.shape[1], frame.shape[0])) > 0
    views = {}
    for hand, region in zip(HANDS, found.regions, strict=True):
        if region:
            picture, mask = (
                as_right_hand(crop_region(layer, region, STORED_CROP_PX, CROP_MARGIN), hand)
                for layer in (frame, outline.astype(np.uint8))
            )
            views[hand] = View(picture, HEAD, mask=mask)
    return views


def clip_views(clip: Path, segmenter: SegmentationNet, step: int) -> Iterator[View]:
    """The labelled wrist pictures and head crops of one clip."""
    labels = read_labels(clip / "labels.csv")
    for video in sorted(clip.glob("*.mp4")):
        for t_s, frame in sources.video_frames(video, step):
            states = {hand: int(states_at(labels, hand, np.array([t_s]))[0]) for hand in HANDS}
            if max(states.values()) < 0:
                continue
            small = cv2.resize(frame, (192, 136), interpolation=cv2.INTER_AREA)
            wrists = {hand: View(as_right_hand(small, hand), WRIST) for hand in HANDS if hand == video.stem}
            for hand, view in (wrists or head_views(frame, segmenter)).items():
                if states[hand] >= 0:
                    yield replace(view, active=states[hand])


def mask_set_views(data: Path, source: str, segmenter: SegmentationNet) -> Iterator[View]:
    rows = csv.DictReader(_MASK_SET_STATES.read_text().splitlines())
    states = {(row["frame"], row["hand"]): int(row["state"] == "active") for row in rows if row["set"] == source}
    for picture in sources.masked_pictures(data, source):
        for hand, view in head_views(picture.image_bgr, segmenter, np.isin(picture.mask, (1, 2, 4))).items():
            if view.mask is not None and view.mask[50:-50, 50:-50].mean() > 0.12:  # the segmenter was right
                yield replace(view, active=states.get((picture.name, hand), UNLABELLED))
