"""`train` and the labelling page on long recordings, made by repeating a short one."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.recording.folder import camera_files
from wearcam.recording.labels import write_labels

_WEARCAM = [sys.executable, "-m", "wearcam"]


def repeated(recording: Path, folder: Path, seconds: float) -> Path:
    take = open_take(Config(), recording)
    laps = range(round(seconds / take.duration_s))
    folder.mkdir()
    for role, path in camera_files(recording).items():
        with av.open(folder / f"{role}.mp4", "w") as long:
            for lap in laps:
                with av.open(path) as short:
                    stream = short.streams.video[0]
                    copy = long.streams[0] if lap else long.add_stream_from_template(stream)
                    shift = round(lap * take.duration_s / (stream.time_base or 1))
                    for packet in short.demux(stream):
                        if packet.pts is not None and packet.dts is not None:
                            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, copy
                            long.mux(packet)
    shifts_s = [lap * take.duration_s for lap in laps]
    labels = [
        replace(label, start_s=round(label.start_s + by_s, 3), end_s=round(label.end_s + by_s, 3))
        for by_s in shifts_s
        for label in take.labels
    ]
    write_labels(folder / "labels.csv", labels)
    return folder


def _timed(*arguments: str | Path) -> tuple[float, float]:
    """Wall seconds and peak MB of one command."""
    start_s, process = time.monotonic(), subprocess.Popen([*_WEARCAM, *arguments], stdout=subprocess.DEVNULL)
    peak_mb = 0.0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak_mb = max(peak_mb, int((status.partition("VmHWM:")[2].split() or [0])[0]) / 1000)
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"wearcam {arguments[0]} failed")
    return time.monotonic() - start_s, peak_mb


def _label_page(recording: Path) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_s = time.monotonic()
        with subprocess.Popen(
            [*_WEARCAM, "label", recording], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            assert server.stdout
            page.goto(server.stdout.readline())
            page.wait_for_selector("#views[data-shown]")
            open_s = time.monotonic() - start_s
            script = """async (t_s) => {
                const start = performance.now();
                goTo(t_s);
                while (page.shown_s !== page.t_s) await new Promise((done) => setTimeout(done, 1));
                return performance.now() - start;
            }"""
            rng = random.Random(0)
            seeks_ms = [page.evaluate(script, rng.uniform(0, 3500)) for _ in range(40)]
            server.terminate()
    return {
        "label, an hour: open, s": open_s,
        "label: seek, median ms": float(np.median(seeks_ms)),
        "label: seek, longest ms": max(seeks_ms),
    }


def measure_learning(recording: Path) -> dict[str, float]:
    figures = {}
    with tempfile.TemporaryDirectory() as work:
        for minutes in (2, 20):
            folder = repeated(recording, Path(work, f"{minutes}-minutes"), 60 * minutes)
            figures[f"train, {minutes} minutes: s"], figures[f"train, {minutes} minutes: peak MB"] = _timed(
                "train", folder, "--out", folder / "model"
            )
        figures["replay, 2 minutes: times real time"] = 120 / _timed("replay", Path(work, "2-minutes"))[0]
        return figures | _label_page(repeated(recording, Path(work, "hour"), 3600))
