import ctypes.util
import http.client
import itertools
import json
import subprocess
import sys
import time
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import pytest

from tests.forked import Forked
from tools.simulator.hand import ASSET_PATH
from wearcam.capture.kinds import open_source
from wearcam.capture.settings import CameraSettings
from wearcam.cli.demo import DEMO_RECORDING
from wearcam.ticks import Frame, Packet

WEARCAM = [sys.executable, "-m", "wearcam"]
RECORD = [sys.executable, "-c", "from wearcam.cli.record import record; record()"]
WITHOUT_TORCH = [sys.executable, "-c", "import sys; sys.modules['torch'] = None; from wearcam.cli import main; main()"]
DEMO = DEMO_RECORDING
TEN_HZ = f"--config={Path(__file__).with_name('ten_hz.toml')}"
FIVE_HZ = f"--config={Path(__file__).with_name('five_hz.toml')}"
MS = 1_000_000


def launch(*arguments, program=WEARCAM, is_fresh=False, **options):
    """Forks where it can. `is_fresh` is for tests of how the interpreter starts and ends."""
    arguments = list(map(str, arguments))
    if program in (WEARCAM, RECORD) and not is_fresh and options.keys() <= {"cwd", "stderr"}:
        return Forked(["wearcam" if program == WEARCAM else "wearcam-record", *arguments], **options)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*program, *arguments], **pipes | options)


def wearcam(*arguments, status=0, **options):
    process = launch(*arguments, **options)
    try:
        stdout, stderr = process.communicate()
        assert process.wait() == status, stderr
    finally:
        process.kill()
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(arguments, status, stdout, stderr)


def refusal(*arguments, **options):
    """The one line that a command prints when it exits 2."""
    (line,) = wearcam(*arguments, status=2, **options).stderr.splitlines()
    return line


def replayed(*arguments):
    return [json.loads(line) for line in wearcam("replay", "--json", *arguments).stdout.splitlines()]


def until(condition, timeout_s=30):
    """The first true value of `condition()`. The limit only keeps a failing test from hanging."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "the condition never came true"
        time.sleep(0.02)
    return value


def wait_for(subscription, **wanted):
    """The next event with these fields."""

    def matching():
        event = subscription.receive(timeout_s=0.1)
        return event if event and all(getattr(event, key) == value for key, value in wanted.items()) else None

    return until(matching)


def source(text, slot="head", **settings):
    return open_source(str(text), CameraSettings(**settings), slot)


def _first(kind, camera, count):
    with closing(camera.read()) as items:
        return list(itertools.islice((item for item in items if isinstance(item, kind)), count))


def frames_of(camera, count=None):
    return _first(Frame, camera, count)


def packets_of(camera, count=None):
    return _first(Packet, camera, count)


def read_video(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)]


@cache
def demo_frames(role):
    return read_video(DEMO / f"{role}.mp4")


def write_video(path, pictures, fps=30, codec="libx264", pix_fmt="yuv420p", options=None, **container):
    height, width = pictures[0].shape[:2]
    options = options or ({"preset": "ultrafast", "crf": "18"} if codec == "libx264" else {})
    with av.open(str(path), "w", **container) as video:
        stream = video.add_stream(codec, fps, options, width=width, height=height, pix_fmt=pix_fmt)
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        video.mux(stream.encode())
    return path


def jpeg(picture):
    return cv2.imencode(".jpg", picture)[1].tobytes()


def noisy(picture, sigma, count):
    rng = np.random.default_rng(0)
    return [np.clip(picture + rng.normal(0, sigma, picture.shape), 0, 255).astype(np.uint8) for _ in range(count)]


def answer(address, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def can_render():
    return ASSET_PATH.exists() and ctypes.util.find_library("EGL")


needs_renderer = pytest.mark.skipif(
    not can_render(), reason="needs Mesa's EGL and the hand mesh; see docs/simulator.md"
)


def simulate(folder, *options):
    """In another process: Mesa and PyTorch each bring an LLVM, and the two crash together."""
    subprocess.run(
        [sys.executable, "-m", "tools.simulator", folder, *options], check=True, cwd=Path(__file__).parents[1]
    )
    return folder


def mask_file(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
