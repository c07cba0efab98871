"""MediaPipe's landmarks with a logistic classifier, on the same folds. A hand that it does not find is unknown."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from scipy.spatial.distance import pdist

from tools.mediapipe_env import find_landmarks
from tools.training import sources
from wearcam.learning.logistic import fit_logistic
from wearcam.recording.labels import read_labels, states_at
from wearcam.vocabulary import HANDS

_STEP = 4  # frames
Row = tuple[np.ndarray | None, int]  # the distances between a hand's landmarks, and its true state


def _shape(found: list[dict[str, Any]], hand: str, is_wrist_view: bool) -> np.ndarray | None:
    if len(found) == 2 and not is_wrist_view:
        found = [sorted(found, key=lambda each: each["picture"][0][0])[hand == "right"]]
    elif not is_wrist_view:
        found = [each for each in found if each["is_right"] == (hand == "right")]
    distances = pdist(found[0]["world"]) if found else None
    return None if distances is None else distances / distances.mean()


def _rows(recordings: list[Path]) -> list[Row]:
    """From the head camera where there is one."""
    videos = [
        path
        for folder in recordings
        for path in [*folder.glob("head.mp4")] or sorted([*folder.glob("*.mp4"), *folder.glob("*/*.jpg")])
    ]
    rows = []
    for video, frames in zip(videos, find_landmarks(videos, _STEP), strict=True):
        folder, view = (video.parent, video.stem) if video.suffix == ".mp4" else (video.parents[1], video.parent.name)
        labels, fps = read_labels(folder / "labels.csv"), float(av.open(video).streams.video[0].average_rate or 1)
        for index, found in frames.items():
            for hand in (hand for hand in HANDS if view in (hand, "head")):
                if (state := int(states_at(labels, hand, np.array([int(index) / fps]))[0])) >= 0:
                    rows.append((_shape(found, hand, view != "head"), state))
    return rows


def baseline_figures(data: Path, stills: list[Path]) -> Iterator[tuple[str, dict[str, Any]]]:
    rows = {name: _rows(sources.clips(data, [name])) for name in sources.CLIP_SETS} | {"handcam-stills": _rows(stills)}
    outcomes: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for name, tested in rows.items():
        learnt = [
            row for other in sources.without(sources.fold_of(name)) for row in rows.get(other, ()) if row[0] is not None
        ]
        weights, bias = fit_logistic(
            np.array([row[0] for row in learnt]), np.array([row[1] == 1 for row in learnt]), 0.03
        )
        for group in [name] + ["head sets together"] * (name in sources.HEAD_SETS):
            outcomes[group] += [
                (state, -1 if shape is None else int(shape @ weights + bias > 0)) for shape, state in tested
            ]
    for name, pairs in outcomes.items():
        truth, found = np.array(pairs).T
        recalls = [(found[truth == state] == state).mean() for state in set(truth)]
        shares = {
            "balanced_accuracy": np.mean(recalls),
            "unknown_share": (found < 0).mean(),
            "wrong_share": (found == 1 - truth).mean(),
        }
        yield f"baseline, {name}", {key: float(value) for key, value in shares.items()}
