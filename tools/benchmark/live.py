"""The real daemon in its own process, timed from outside by a subscriber."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np
import psutil
import zmq

from tools.mjpeg_server import MjpegServer
from wearcam.bus.control import request
from wearcam.bus.messages import unpack
from wearcam.vocabulary import Role

_WARM_UP_TICKS = 60


@contextmanager
def mjpeg_cameras(frames: dict[Role, np.ndarray]) -> Iterator[list[str]]:
    """Options for `wearcam run` that name 640x480 network cameras at 30 Hz."""
    with ExitStack() as stack:
        options = []
        for role, pictures in frames.items():
            jpegs = [
                cv2.imencode(".jpg", cv2.resize(picture, (640, 480)), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
                for picture in pictures
            ]
            options += [f"--{role}", stack.enter_context(MjpegServer(jpegs)).url]
        yield options


def _drops(endpoint: str) -> int:
    health = request("status", endpoint)["health"]
    return sum(part["drops"] for part in (*health["cameras"].values(), health["recording"]) if part)


def measure_live(options: list[str], seconds: float, core_count: int = 1, records: bool = False) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        endpoint = f"ipc://{Path(folder, 'events')}"
        subscriber.rcvtimeo = 30_000
        subscriber.subscribe("state")
        subscriber.connect(endpoint)
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-core_count:]))
        command = ["taskset", "-c", cores, sys.executable, "-m", "wearcam", "run", "--endpoint", endpoint, *options]
        command += ["--record", f"{folder}/recording"] * records
        daemon = psutil.Popen(command, stderr=subprocess.DEVNULL)
        try:
            for _ in range(_WARM_UP_TICKS):
                subscriber.recv_multipart()
            drops, start_s, start_cpu_s = _drops(endpoint), time.monotonic(), sum(daemon.cpu_times()[:2])
            delays_ms = []
            while time.monotonic() - start_s < seconds:
                captured_ns = unpack(subscriber.recv_multipart()[1])["unix_ns"]
                delays_ms.append((time.time_ns() - captured_ns) / 1e6)
            status = Path(f"/proc/{daemon.pid}/status").read_text()
            recording = request("status", endpoint)["health"]["recording"]
            size = {"GB an hour": recording["size_bytes"] / recording["seconds"] * 3600 / 1e9} if recording else {}
            return size | {
                "share of one core, %": 100 * (sum(daemon.cpu_times()[:2]) - start_cpu_s) / seconds,
                "ticks a second": len(delays_ms) / seconds,
                "dropped frames": _drops(endpoint) - drops,
                "capture to subscriber, median ms": float(np.median(delays_ms)),
                "capture to subscriber, p99 ms": float(np.percentile(delays_ms, 99)),
                "peak memory, MB": int(status.partition("VmHWM:")[2].split()[0]) / 1000,
            }
        finally:
            daemon.terminate()
            daemon.wait()
