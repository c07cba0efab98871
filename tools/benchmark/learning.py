"""`train` and the labelling page on long recordings, made by repeating a short one."""

import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from tools.benchmark.live import WEARCAM, peak_mb
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.recording.folder import camera_files
from wearcam.recording.labels import write_labels


def repeated(recording: Path, folder: Path, seconds: float) -> Path:
    take = open_take(Config(), recording)
    laps = range(round(seconds / take.duration_s))
    folder.mkdir()
    for role, path in camera_files(recording).items():
        with av.open(folder / f"{role}.mp4", "w") as long:
            for lap in laps:
                with av.open(path) as short:
                    stream = short.streams.video[0]
                    copy = long.streams.video[0] if lap else long.add_stream_from_template(stream)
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


def timed(*arguments: str | Path) -> tuple[float, float]:
    """Wall seconds and peak MB of one command."""
    start_s, process = (
        time.monotonic(),
        subprocess.Popen([*WEARCAM, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
    )
    memory_mb = 0.0
    while process.poll() is None:
        memory_mb = max(memory_mb, peak_mb(process.pid))
        time.sleep(min(0.01 + (time.monotonic() - start_s) / 200, 0.2))  # so that watching takes little from it
    if process.returncode:
        raise SystemExit(f"wearcam {arguments[0]} failed")
    return time.monotonic() - start_s, memory_mb


def _label_page(recording: Path) -> dict[str, float]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_s = time.monotonic()
        with subprocess.Popen(
            [*WEARCAM, "label", recording], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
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


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    with tempfile.TemporaryDirectory() as work:
        for minutes in (2, 20):
            folder = repeated(recording, Path(work, f"{minutes}-minutes"), 60 * minutes)
            yield (
                f"train on {minutes} minutes",
                dict(zip(("s", "peak MB"), timed("train", folder, "--out", folder / "model"), strict=True)),
            )
        yield "The labelling page", _label_page(repeated(recording, Path(work, "hour"), 3600))
