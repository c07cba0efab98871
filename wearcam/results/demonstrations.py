"""Cuts a recording into episodes, and samples everything that it holds at each of their frames."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wearcam.decoding.hand import STATES
from wearcam.learning.moments import Looker, moments
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.recording.episodes import Episode
from wearcam.recording.format import segments
from wearcam.recording.reader import Recording
from wearcam.results.filming import Views, video_file
from wearcam.results.history import History
from wearcam.vocabulary import HANDS, MODALITIES, Role

_PAUSE_S, _MARGIN_S = 2.0, 1.0
_MAX_SAMPLE_AGE_S = 0.1
_KEYFRAME_GAP = 2  # training reads frames at random
_IMU_STREAMS = ("imu/gyro", "imu/accel")


@dataclass(frozen=True)
class Demonstrations:
    """One recording's episodes. `columns` has a row for each of their frames, and NaN where nothing was measured."""

    tasks: list[str]
    lengths: list[int]
    columns: dict[str, np.ndarray]
    pixels: dict[Role, np.ndarray]  # a sample of each camera's, as RGB


def episodes_of(history: History, marked: list[Episode]) -> list[Episode]:
    """The user's marks if there are any, and else each bout of hand use."""
    if marked:
        kept = [
            replace(each, end_s=min(each.end_s or history.end_s, history.end_s))
            for each in marked
            if not each.discarded
        ]
        return [each for each in kept if each.start_s < (each.end_s or 0)]
    bouts: list[list[float]] = []
    for hold in history.holds():
        if bouts and hold.start_s - bouts[-1][1] < _PAUSE_S:
            bouts[-1][1] = max(bouts[-1][1], hold.end_s)
        else:
            bouts.append([hold.start_s, hold.end_s])
    return [Episode(max(start_s - _MARGIN_S, 0), min(end_s + _MARGIN_S, history.end_s)) for start_s, end_s in bouts]


def _nearest(times_s: np.ndarray, samples: list[list[float]], width: int) -> np.ndarray:
    """From rows that begin with their time."""
    if not samples:
        return np.full((len(times_s), width), np.nan)
    table = np.array(samples)
    rows = table[np.searchsorted((table[1:, 0] + table[:-1, 0]) / 2, times_s)]
    return np.where(np.abs(rows[:, :1] - times_s[:, None]) <= _MAX_SAMPLE_AGE_S, rows[:, 1:], np.nan)


def _hand_columns(history: History, times_s: np.ndarray) -> dict[str, np.ndarray]:
    names, states, columns = {(hold.hand, hold.grasp_id): hold for hold in history.holds()}, [], {}
    for hand in HANDS:
        spans = history.spans(hand)
        at = [spans[index - 1] for index in np.searchsorted([span.start_s for span in spans], times_s + 1e-6)]
        states.append([STATES.index(span.state) if span.state in STATES else -1 for span in at])
        for task in ("object", "gesture"):
            columns[f"{hand}_{task}"] = np.array(
                [getattr(names.get((hand, span.grasp_id or 0)), task, None) or "" for span in at], object
            )
    return {"observation.state": np.array(states, np.float32).T, **columns}


def _positions_m(model: Model, take: Take) -> list[list[float]]:
    look, rows = Looker(model, take.only(MODALITIES)), []
    for moment in moments(take):
        found = look(moment)
        rows.append(
            [moment.t_s, *(value for side in (0, 1) for value in (found and found.position_m(side)) or [np.nan] * 3)]
        )
    return rows


def demonstrations(
    load_model: Callable[[], Model], take: Take, history: History, views: Views, video_paths: dict[Role, Path]
) -> Demonstrations:
    recording = Recording(take.folder) if segments(take.folder) else None
    episodes = episodes_of(history, recording.episodes() if recording else [])
    grids_s = [views.times_s(episode.start_s, episode.end_s or 0) for episode in episodes]
    times_s = np.concatenate([[], *grids_s])
    captured_s, pixels = (
        np.full((len(times_s), len(video_paths)), np.nan),
        {role: [np.zeros((0, 3))] for role in video_paths},
    )
    with ExitStack() as stack:
        writers = {
            role: stack.enter_context(video_file(path, views.fps, _KEYFRAME_GAP))
            for role, path in video_paths.items()
            if episodes
        }
        for row, t_s in enumerate(times_s):
            for column, (role, write) in enumerate(writers.items()):
                picture, captured_s[row, column] = views.picture(role, t_s)
                write(picture)
                if row % (len(times_s) // 50 + 1) == 0:
                    pixels[role].append(picture[::16, ::16, ::-1].reshape(-1, 3) / 255)
    imu = [
        [[t_s, each["x"], each["y"], each["z"]] for t_s, each in recording.values(name)]
        if recording and name in recording.streams
        else []
        for name in _IMU_STREAMS
    ]
    columns = _hand_columns(history, times_s) | {
        "recording_time_s": times_s[:, None],
        "capture_time_s": captured_s,
        "observation.imu": np.hstack([_nearest(times_s, samples, 3) for samples in imu]),
        "observation.hand_position": _nearest(
            times_s, _positions_m(load_model(), take) if "depth" in take.footage else [], 6
        ),
    }
    tasks = [episode.task or "hand use" for episode in episodes]
    return Demonstrations(
        tasks, [len(grid) for grid in grids_s], columns, {role: np.vstack(own) for role, own in pixels.items()}
    )
