"""Hand masks with no one drawing them: the thermal mask, cut down to a tracked box for each hand."""

import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from wearcam.errors import WearcamError
from wearcam.learning.box_tracker import BoxTracker, Tracked
from wearcam.learning.moments import Looker, Moment, mask_size_px, moments
from wearcam.learning.takes import Take
from wearcam.perception.hand_finder import FoundHands
from wearcam.perception.model import Model
from wearcam.recording import masks
from wearcam.recording.masks import DrawnBox, MaskIndex, TrackedFrame
from wearcam.vocabulary import HANDS

_SAVE_EVERY_FRAMES = 300
_EXTRA_HEAT = 0.25  # labels should know more than the colour net that they will teach
_LEAD_IN_S = 1.0  # to learn the bounds before a restart


def thermal_moments(model: Model, take: Take, from_s: float = 0) -> Iterator[tuple[Moment, FoundHands, np.ndarray]]:
    """Each moment that has a fresh thermal picture, with its thermal mask as logits.

    Colour and depth have a say in that mask, and the last word where heat tells nothing.
    """
    if "thermal" not in take.footage:
        raise WearcamError(f"{take.folder} has no thermal pictures; name them thermal.* or put them in thermal/")
    look = Looker(model, take)
    for moment in moments(take, from_s):
        found = look(moment)
        if problem := look.finder.problem:
            raise WearcamError(f"{take.folder}: at {moment.t_s:.1f} s, {problem}")
        if found and found.measured and found.measured.heat_levels is not None and found.heat_ratios is not None:
            logits = (
                found.heat_ratios if found.colour is None else found.hand_map.is_hand + _EXTRA_HEAT * found.heat_ratios
            )
            yield moment, found, np.clip(logits, -2, 2)


def full_size(tracked: Tracked, logits: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    sides = cv2.dilate(tracked.mask, np.ones((3, 3), np.uint8))
    return (cv2.resize(logits, size_px) > 0) * cv2.resize(sides, size_px, interpolation=cv2.INTER_NEAREST_EXACT)


def _inside(drawn: DrawnBox, shape: tuple[int, ...]) -> np.ndarray:
    left, top, right, bottom = np.rint(np.clip(drawn.box, 0, 1) * (shape[::-1] * 2)).astype(int)
    inside = np.zeros(shape, bool)
    inside[top:bottom, left:right] = True
    return inside


def _starting_index(folder: Path) -> MaskIndex:
    index = masks.read_index(folder)
    if index is None and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WearcamError(f"{folder} holds files that autolabel did not write; name another folder with --out")
    return index or MaskIndex()


def autolabel(
    model: Model, take: Take, folder: Path, restart: DrawnBox | None = None, stopping: threading.Event | None = None
) -> MaskIndex:
    """Boxes that were drawn before are used again. With `restart`, earlier masks stay as they are."""
    index, tracker, size_px = _starting_index(folder), BoxTracker(), mask_size_px(take)
    from_s = restart.t_s if restart else 0
    if restart:
        index.drawn = [each for each in index.drawn if (each.t_s, each.hand) != (restart.t_s, restart.hand)] + [restart]
    waiting = deque(sorted((each for each in index.drawn if each.t_s >= from_s), key=lambda each: each.t_s))
    frames = {frame.t_s: frame for frame in index.frames}
    seen = thermal_moments(model, take, max(from_s - _LEAD_IN_S, 0))
    for count, (moment, found, logits) in enumerate(
        tqdm(seen, unit="frame", disable=bool(restart) or None, leave=False)
    ):
        if stopping and stopping.is_set():
            break
        if count % _SAVE_EVERY_FRAMES == 0:
            masks.write_index(folder, index.model_copy(update={"frames": list(frames.values())}))
        while waiting and waiting[0].t_s <= moment.t_s:
            drawn = waiting.popleft()
            tracker.restart(HANDS.index(drawn.hand) + 1, _inside(drawn, logits.shape), logits > 0)
        tracked = tracker.step(logits > 0, found.hand_map.mask(logits.shape[::-1]))
        if moment.t_s >= from_s:
            masks.write_mask(folder, moment.t_s, full_size(tracked, logits, size_px))
            boxes = {
                HANDS[value - 1]: ((box + 0.5) / logits.shape[::-1]).round(4).tolist()
                for value, box in tracked.boxes.items()
            }
            frames[moment.t_s] = TrackedFrame(t_s=moment.t_s, boxes=boxes, flag=tracked.flag)
    index.frames = [frames[t_s] for t_s in sorted(frames)]
    masks.write_index(folder, index)
    return index
