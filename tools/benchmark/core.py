"""CPU time of the core on a recording: by stage, against the floor, and against MediaPipe."""

import json
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import av
import numpy as np

from tools.mediapipe_env import mediapipe_python
from wearcam.bus.messages import as_map, pack
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_sources
from wearcam.decoding.hand import HandTracker
from wearcam.perception.alignment import WristAligner
from wearcam.perception.camera_check import CameraCheck
from wearcam.perception.model import Model
from wearcam.perception.runtime import Net
from wearcam.perception.watcher import MIN_SIDE_PX, Watcher
from wearcam.pipeline import CoreSettings, Pipeline
from wearcam.recording.folder import camera_files
from wearcam.replay import Replay
from wearcam.ticks import Frame, Tick, View
from wearcam.vocabulary import NS_PER_S, ROLES, Role

_PERIOD_NS = NS_PER_S // 30


def cpu_s(jobs: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Process time over all threads: the median of five rounds, in which the jobs take turns as the machine drifts."""
    times_s = defaultdict(list)
    for name, job in list(jobs.items()) * 5:
        start_s = time.process_time()
        job()
        times_s[name].append(time.process_time() - start_s)
    return {name: float(np.median(own)) for name, own in times_s.items()}


def _replay(model: Model, recording: Path) -> int:
    ticks = -1
    for messages in Replay(model, open_sources(Config(), recording, {}), CoreSettings()):
        ticks += 1
        for message in messages:
            pack(as_map(message))
    return ticks


def _colour_files(recording: Path) -> dict[Role, Path]:
    return {role: files[role] for files in [camera_files(recording)] for role in ROLES if role in files}


def _bare_decoding(videos: dict[Role, Path]) -> None:
    for role, path in videos.items():
        with av.open(path) as video:
            stream, decoder = video.streams.video[0], Decoder(CameraSettings())
            stream.codec_context.thread_count = 1
            for frame in video.decode(stream):
                decoder.from_video(frame, MIN_SIDE_PX[role])


@cache
def net_calls_by_tick(recording: Path) -> list[list[partial[Any]]]:
    """Every call that a replay makes to a net."""
    model, calls = Model(), list[list[partial[Any]]]([[]])

    def noting(net: Net, *inputs: np.ndarray) -> list[np.ndarray]:
        calls[-1].append(partial(net, *inputs))
        return net(*inputs)

    vars(model).update({name: partial(noting, getattr(model, name)) for name in ("state_net", "segmentation_net")})
    for _ in Replay(model, open_sources(Config(), recording, {}), CoreSettings()):
        calls.append([])
    return calls[:-2]


def _stages_s(model: Model, recording: Path) -> dict[str, float]:
    """Time spent in each stage of one replay."""
    spent_s: dict[str, float] = defaultdict(float)
    stacks_s: dict[int, list[float]] = defaultdict(lambda: [0.0])

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            (nested_s := stacks_s[threading.get_ident()]).append(0)
            start_s = time.thread_time()
            result = function(*arguments)
            elapsed_s = time.thread_time() - start_s
            spent_s[stage] += elapsed_s - nested_s.pop()
            nested_s[-1] += elapsed_s
            return result

        return wrapper

    stages: dict[str, list[tuple[object, str]]] = {
        "scaling to BGR": [(Decoder, "from_video")],
        "camera checks": [(CameraCheck, "picture")],
        "alignment": [(WristAligner, "learn"), (WristAligner, "aligned")],
        "segmentation net": [(model, "segmentation_net")],
        "state net": [(model, "state_net")],
        "decoder": [(HandTracker, "see"), (HandTracker, "miss")],
        "crops and messages": [(Watcher, "look"), (Pipeline, "decide")],
    }
    with ExitStack() as stack:
        for stage, places in stages.items():
            for owner, name in places:
                stack.enter_context(mock.patch.object(owner, name, timed(stage, getattr(owner, name))))
        start_s = time.process_time()
        _replay(model, recording)
        rest_s = time.process_time() - start_s - sum(spent_s.values())
    return {"video decoding and pairing": rest_s, **{stage: spent_s[stage] for stage in stages}}


def _from_decoded(model: Model, frames: dict[Role, np.ndarray]) -> None:
    pipeline, decoder = Pipeline(model, frames, "benchmark", CoreSettings(rest=False)), Decoder(CameraSettings())
    for index, pictures in enumerate(zip(*frames.values(), strict=True)):
        t_ns = index * _PERIOD_NS
        views = [View("ok", Frame(t_ns, _PERIOD_NS, partial(decoder.from_array, picture))) for picture in pictures]
        pipeline.step(Tick(t_ns, 0, _PERIOD_NS, dict(zip(frames, views, strict=True))))
    pipeline.finish()


@cache
def decoded_frames(recording: Path) -> dict[Role, np.ndarray]:
    frames = {}
    for role, path in _colour_files(recording).items():
        with av.open(path) as video:
            frames[role] = np.stack([frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)])
    count = min(map(len, frames.values()))
    return {role: pictures[:count] for role, pictures in frames.items()}


def measure_core(recording: Path, frames: dict[Role, np.ndarray]) -> dict[str, float]:
    """CPU milliseconds per tick."""
    model = Model()
    ticks = _replay(model, recording)
    totals_s, net_calls = _stages_s(model, recording), net_calls_by_tick(recording)
    totals_s |= cpu_s(
        {
            "whole replay": lambda: _replay(model, recording),
            "bare decoding": lambda: _bare_decoding(_colour_files(recording)),
            "bare inference": lambda: [call() for calls in net_calls for call in calls],
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        for role, pictures in frames.items():
            np.save(Path(folder, role), pictures)
        command: list[str | Path] = [mediapipe_python(), Path(__file__).with_name("peer.py"), folder]
        peer_s = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    on_frames_s = cpu_s({"wearcam on decoded frames": lambda: _from_decoded(model, frames)})
    on_frames_s |= {f"MediaPipe {name}": seconds for name, seconds in peer_s.items()}
    frame_count = len(next(iter(frames.values())))
    per_tick = {name: 1000 * seconds / ticks for name, seconds in totals_s.items()}
    return per_tick | {name: 1000 * seconds / frame_count for name, seconds in on_frames_s.items()}


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    yield "CPU ms per tick", (spent := measure_core(recording, decoded_frames(recording)))
    ratios = {
        f"MediaPipe {name} over wearcam": spent[f"MediaPipe {name}"] / spent["wearcam on decoded frames"]
        for name in ("full", "lite")
    }
    yield (
        "Ratios, for a replay",
        ratios | {"over the floor": spent["whole replay"] / (spent["bare decoding"] + spent["bare inference"])},
    )
