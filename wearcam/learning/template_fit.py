"""The alignment template of a taught model: each wrist as it was worn while teaching."""

import cv2
import numpy as np

from wearcam.learning.takes import Take
from wearcam.perception.alignment import SAMPLE_PERIOD_NS, SAMPLES_KEPT, THUMBNAIL_PX, template_of
from wearcam.perception.pictures import resized
from wearcam.perception.watcher import MIN_SIDE_PX
from wearcam.recording.labels import states_at
from wearcam.vocabulary import HANDS, NS_PER_S, Hand

_MIN_SAMPLES = 8


def _empty_hand_thumbnails(takes: list[Take], hand: Hand) -> list[np.ndarray]:
    thumbnails: list[np.ndarray] = []
    for take in takes:
        free = [label for label in take.labels if (label.hand, label.state) == (hand, "free")]
        if not free or hand not in take.footage:
            continue
        next_ns = 0
        for frame in take.footage[hand].frames():
            t_s = frame.capture_ns / NS_PER_S
            if len(thumbnails) == SAMPLES_KEPT or t_s > free[-1].end_s:
                break
            if frame.capture_ns >= next_ns and states_at(free, hand, np.array([t_s]))[0] == 0:
                next_ns, picture = frame.capture_ns + SAMPLE_PERIOD_NS, frame.decode(MIN_SIDE_PX[hand])
                if picture is not None:
                    thumbnails.append(resized(cv2.flip(picture, 1) if hand == "left" else picture, (THUMBNAIL_PX,) * 2))
    return thumbnails


def fit_templates(takes: list[Take]) -> np.ndarray:
    """The left hand's above the right's. A blank one switches alignment off."""
    blank = np.zeros((THUMBNAIL_PX, THUMBNAIL_PX, 3), np.uint8)
    samples = (_empty_hand_thumbnails(takes, hand) for hand in HANDS)
    return np.concatenate([template_of(np.stack(each)) if len(each) >= _MIN_SAMPLES else blank for each in samples])
