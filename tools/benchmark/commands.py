"""Whole commands, from start to exit, on a small input and on one ten times as large."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from tools.benchmark.core import decoded_frames
from tools.benchmark.learning import repeated, timed
from tools.benchmark.live import WEARCAM, int8_options
from tools.simulator.multimodal import video_writer
from wearcam.bus.messages import Event, as_map
from wearcam.vocabulary import HANDS, NS_PER_S

_WORN_S, _HOLD_PERIOD_S = 14 * 3600, 10


def _write_logs(folder: Path, days: int) -> Path:
    folder.mkdir()
    for day in range(days):
        lines: list[dict[str, object]] = [{"type": "start", "format": 1, "run_id": str(day), "participant": "P01"}]
        for hold, t_s in enumerate(range(0, _WORN_S, _HOLD_PERIOD_S), 1):
            unix_ns = (1_800_000_000 + 86_400 * day + t_s) * NS_PER_S
            lines.append(
                {"type": "heartbeat", "t_s": t_s, "unix_ns": unix_ns, "utc_offset_s": 0, "clock_synchronised": True}
            )
            for side, hand in enumerate(HANDS):
                grasp = Event(
                    str(day),
                    0,
                    hand,
                    "grasp",
                    hold,
                    "active",
                    None,
                    None,
                    f"thing {hold % 20}",
                    0.9,
                    t_s + side,
                    t_s,
                    unix_ns,
                )
                release = {"kind": "release", "state": "free", "object": None, "t_s": t_s + 3 + side * (hold % 5)}
                lines += [{"type": "event", **as_map(grasp), **change} for change in ({}, release)]
        (folder / f"{day}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


def _first_event_s(recording: Path, endpoint: str) -> float:
    import wearcam

    with wearcam.subscribe(endpoint) as events:
        start_s = time.monotonic()
        with subprocess.Popen(
            [*WEARCAM, "run", recording, "--endpoint", endpoint], stderr=subprocess.DEVNULL
        ) as daemon:
            next(event for event in events if event.seq)
            elapsed_s = time.monotonic() - start_s
            daemon.terminate()
    return elapsed_s


def _at_480p(recording: Path, folder: Path) -> Path:
    folder.mkdir()
    for role, pictures in decoded_frames(recording).items():
        with video_writer(folder / f"{role}.mp4", 30) as write:
            for index, picture in enumerate(pictures):
                write(index / 30, cv2.resize(picture, (854, 480)))
    (folder / "labels.csv").write_bytes((recording / "labels.csv").read_bytes())
    return folder


def _replay_figures(recording: Path, length_s: float, *options: str) -> dict[str, float]:
    wall_s, memory_mb = timed("replay", recording, *options)
    return {"times real time": length_s / wall_s, "peak memory, MB": memory_mb}


def hour_figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    with tempfile.TemporaryDirectory() as name:
        hour = repeated(_at_480p(recording, Path(name, "480p")), Path(name, "hour"), 3600)
        yield "replay of three 480p videos, an hour", _replay_figures(hour, 3600)


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        yield (
            "Starting",
            {
                "--help, s": statistics.median(timed("--help")[0] for _ in range(5)),
                "start to first event, s": statistics.median(
                    _first_event_s(recording, f"ipc://{work}/events") for _ in range(3)
                ),
            },
        )
        large = _at_480p(recording, work / "480p")
        long = {length_s: repeated(large, work / f"long-{length_s}", length_s) for length_s in (24, 240)}
        for length_s, options in ((24, []), (240, []), (240, int8_options(work))):
            title = f"replay of three 480p videos, {length_s} s" + ", in int8" * bool(options)
            yield title, _replay_figures(long[length_s], length_s, *options)
        yield (
            "report",
            {
                f"report on a {title}, s": timed(
                    "report", _write_logs(work / title, days), "--out", work / f"{title}.html"
                )[0]
                for title, days in (("day", 1), ("week", 7))
            },
        )
        jobs = {kind: ("export", "--format", kind) for kind in ("clips", "video", "lerobot")} | {
            "segment": ("segment",)
        }
        yield (
            "Times real time, on the 480p recording",
            {kind: 24 / timed(*job, long[24], "--out", work / kind)[0] for kind, job in jobs.items()},
        )
