"""The real daemon in its own process, timed from outside by a subscriber."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import zmq

from tools.benchmark.core import decoded_frames, net_calls_by_tick
from tools.mjpeg_server import MjpegServer
from wearcam.bus.control import request
from wearcam.bus.messages import unpack
from wearcam.perception.pictures import jpeg
from wearcam.vocabulary import Role

WEARCAM = [sys.executable, "-m", "wearcam"]
CPU = "share of one core, %"
_WARM_UP_TICKS = 60
Condition = Callable[[str, dict[str, float]], AbstractContextManager[Any]]  # given the endpoint; it may add figures


def as_jpegs(frames: Mapping[Role, np.ndarray], size_px: tuple[int, int] = (640, 480)) -> dict[Role, list[bytes]]:
    return {role: [jpeg(cv2.resize(picture, size_px), 85) for picture in pictures] for role, pictures in frames.items()}


@contextmanager
def mjpeg_cameras(jpegs: dict[Role, list[bytes]]) -> Iterator[list[str]]:
    """Options for `wearcam run` that name network cameras at 30 Hz."""
    with ExitStack() as stack:
        yield [f"--{role}={stack.enter_context(MjpegServer(own)).url}" for role, own in jpegs.items()]


def int8_options(folder: Path) -> list[str]:
    (path := folder / "int8.toml").write_text('provider = "int8"')
    return [f"--config={path}"]


def _drops(endpoint: str) -> int:
    health = request("status", endpoint)["health"]
    return sum(part["drops"] for part in (*health["cameras"].values(), health["recording"]) if part)


def _last_cores(count: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-count:]))]


def measure_live(
    options: list[str], seconds: float, core_count: int = 1, records: bool = False, condition: Condition | None = None
) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        endpoint, found = f"ipc://{Path(folder, 'events')}", dict[str, float]()
        subscriber.rcvtimeo = 30_000
        subscriber.subscribe("state")
        subscriber.connect(endpoint)
        command = [*_last_cores(core_count), *WEARCAM, "run", "--endpoint", endpoint, *options]
        command += ["--record", f"{folder}/recording"] * records
        daemon = psutil.Popen(command, stderr=subprocess.DEVNULL, env=os.environ | {"XDG_STATE_HOME": folder})
        try:
            for _ in range(_WARM_UP_TICKS):
                subscriber.recv_multipart()
            with condition(endpoint, found) if condition else nullcontext():
                while subscriber.poll(0):
                    subscriber.recv_multipart()
                drops, start_s, start_cpu_s = _drops(endpoint), time.monotonic(), sum(daemon.cpu_times()[:2])
                delays_ms = []
                while time.monotonic() - start_s < seconds:
                    captured_ns = unpack(subscriber.recv_multipart()[1])["unix_ns"]
                    delays_ms.append((time.time_ns() - captured_ns) / 1e6)
                found[CPU] = 100 * (sum(daemon.cpu_times()[:2]) - start_cpu_s) / (time.monotonic() - start_s)
                found["dropped frames"] = _drops(endpoint) - drops
            if recording := request("status", endpoint)["health"]["recording"]:
                found["GB an hour"] = recording["size_bytes"] / recording["seconds"] * 3600 / 1e9
            return found | {
                "ticks a second": len(delays_ms) / seconds,
                "arrival to subscriber, median ms": float(np.median(delays_ms)),
                "arrival to subscriber, p99 ms": float(np.percentile(delays_ms, 99)),
                "daemon's peak memory, MB": peak_mb(daemon.pid),
            }
        finally:
            daemon.terminate()
            daemon.wait()


def peak_mb(pid: int) -> float:
    return int((Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split() or ["0"])[0]) / 1000


def _paced_floor(recording: Path, jpegs: dict[Role, list[bytes]], seconds: float) -> dict[str, float]:
    """Bare decoding and inference at 30 Hz: between frames the caches go cold, as they do for the daemon."""
    calls, start_s, start_cpu_s = net_calls_by_tick(recording), time.monotonic(), time.thread_time()
    for index in range(round(30 * seconds)):
        time.sleep(max(start_s + index / 30 - time.monotonic(), 0))
        for role, own in jpegs.items():
            scale = cv2.IMREAD_REDUCED_COLOR_2 if role == "head" else cv2.IMREAD_REDUCED_COLOR_4
            cv2.imdecode(np.frombuffer(own[index % len(own)], np.uint8), scale)
        for call in calls[index % len(calls)]:
            call()
    return {CPU: 100 * (time.thread_time() - start_cpu_s) / seconds}


def _in_turn(*runs: Callable[[], dict[str, float]]) -> list[dict[str, float]]:
    """The median of three rounds, since the differences are smaller than the machine's drift."""
    rounds = [[run() for run in runs] for _ in range(3)]
    return [
        {name: (max if name == "dropped frames" else statistics.median)(each[name] for each in own) for name in own[0]}
        for own in zip(*rounds, strict=True)
    ]


@contextmanager
def _viewed(endpoint: str, found: dict[str, float]) -> Iterator[None]:
    from playwright.sync_api import sync_playwright

    with (
        subprocess.Popen([*WEARCAM, "view", "--endpoint", endpoint], stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        assert server.stdout
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.stdout.readline())
        page.wait_for_selector("body[data-shown]")
        page.evaluate(
            "shown = []; new MutationObserver(() => shown.push([Date.now(), +document.body.dataset.shown])).observe(document.body, {attributes: true})"
        )
        yield
        state, shown = request("status", endpoint)["state"], np.array(page.evaluate("shown"))
        found["view's lag, median ms"] = float(
            np.median(shown[:, 0] - state["unix_ns"] / 1e6 - 1000 * (shown[:, 1] - state["t_s"]))
        )
        server.terminate()


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    with mjpeg_cameras(jpegs := as_jpegs(decoded_frames(recording))) as cameras, tempfile.TemporaryDirectory() as work:
        run = partial(measure_live, cameras, seconds)
        floor, plain, int8, recorded, viewed = _in_turn(
            partial(_paced_floor, recording, jpegs, seconds),
            run,
            partial(measure_live, cameras + int8_options(Path(work)), seconds),
            partial(run, records=True),
            partial(run, condition=_viewed),
        )
    yield (
        "Three 640x480 MJPEG streams at 30 Hz, on one core",
        plain | {"floor, % of one core": floor[CPU], "over the floor": plain[CPU] / floor[CPU]},
    )
    yield "The same, in int8", int8
    yield "The same, recording", recorded | {"CPU added by recording, %": 100 * (recorded[CPU] / plain[CPU] - 1)}
    yield (
        "The same, with the live page open",
        viewed | {"CPU added by an open view, %": 100 * (viewed[CPU] / plain[CPU] - 1)},
    )


@contextmanager
def _paused(endpoint: str, found: dict[str, float]) -> Iterator[None]:
    request("pause", endpoint)
    time.sleep(1)
    yield


@contextmanager
def _starved(endpoint: str, found: dict[str, float]) -> Iterator[None]:
    """Other programs take most of the daemon's core, and then give it back."""
    hogs = [subprocess.Popen([*_last_cores(1), "sh", "-c", "while :; do :; done"]) for _ in range(10)]
    try:
        time.sleep(2)
        yield
        found["warnings"] = len(request("status", endpoint)["health"]["warnings"])
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    time.sleep(3)
    found["ticks a second, 3 s afterwards"] = request("status", endpoint)["health"]["tick_rate_hz"]


def other_states(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    frames, rng = decoded_frames(recording), np.random.default_rng(0)
    still = {
        role: np.clip(pictures[:1] + rng.normal(0, 2, (9, *pictures.shape[1:])), 0, 255).astype(np.uint8)
        for role, pictures in frames.items()
    }
    with mjpeg_cameras(as_jpegs(frames)) as cameras, mjpeg_cameras(as_jpegs(still)) as still_cameras:
        working, resting = (measure_live(each, seconds)[CPU] for each in (cameras, still_cameras))
        paused = measure_live(cameras, seconds, condition=_paused)[CPU]
        yield (
            "At rest and paused",
            {"at rest, share of working CPU": resting / working, "paused, % of one core": paused},
        )
        yield "With most of its core taken away", measure_live(cameras, seconds, condition=_starved)
