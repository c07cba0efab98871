import json
import statistics
import subprocess
import sys
from pathlib import Path

import click

from tools.benchmark.core import decoded_frames, measure_core
from tools.benchmark.full_rig import SERIALS
from tools.benchmark.learning import measure_learning
from tools.benchmark.live import measure_live, mjpeg_cameras
from tools.mock_gopro import private_network
from wearcam.cli.demo import DEMO_RECORDING

TARGETS = {
    "MediaPipe full over wearcam": "at least 4",
    "whole replay over the floor": "at most 1.25",
    "CPU added by recording, %": "at most 15",
    "dropped frames": "0",
    "peak memory, MB": "under 400",
}


def show(title: str, figures: dict[str, float]) -> None:
    click.echo(f"\n{title}")
    for name, value in figures.items():
        click.echo(f"  {name:36}{value:9.2f}   {'target: ' + TARGETS[name] if name in TARGETS else ''}".rstrip())


@click.command()
@click.argument("recording", type=click.Path(path_type=Path, exists=True), default=DEMO_RECORDING)
@click.option("--seconds", default=12.0, show_default=True, help="Of each live run.")
@click.option("--full-rig", is_flag=True, help="Add GoPros and a D435i. Needs the realsense extra and unshare.")
@click.option("--learning", is_flag=True, help="Add train and the labelling page. Needs Chromium.")
def main(recording: Path, seconds: float, full_rig: bool, learning: bool) -> None:
    """Time wearcam on a short three-camera RECORDING, by default the demo. Keep the machine otherwise idle."""
    frames = decoded_frames(recording)
    core = measure_core(recording, frames)
    show("CPU ms per tick", core)
    ratios = {
        f"MediaPipe {name} over wearcam": core[f"MediaPipe {name}"] / core["wearcam on decoded frames"]
        for name in ("full", "lite")
    }
    floor_ms = core["bare decoding"] + core["bare inference"]
    show("Ratios", ratios | {"whole replay over the floor": core["whole replay"] / floor_ms})
    with mjpeg_cameras(frames) as cameras:
        # In turn, since the difference is smaller than the machine's drift.
        rounds = [[measure_live(cameras, seconds, records=records) for records in (False, True)] for _ in range(3)]
    plain, recorded = (
        {name: statistics.median(run[name] for run in runs) for name in runs[0]} for runs in zip(*rounds, strict=True)
    )
    for figures, runs in zip((plain, recorded), zip(*rounds, strict=True), strict=True):
        figures["dropped frames"] = sum(run["dropped frames"] for run in runs)
    show("Three 640x480 MJPEG streams at 30 Hz, on one core", plain)
    added = 100 * (recorded["share of one core, %"] / plain["share of one core, %"] - 1)
    show("The same, recording", recorded | {"CPU added by recording, %": added})
    if full_rig:
        command = [sys.executable, "-m", "tools.benchmark.full_rig", str(recording), str(seconds)]
        output = subprocess.run(
            [*private_network(*SERIALS.values()), *command], check=True, stdout=subprocess.PIPE
        ).stdout
        show("Two mock 720p GoPros and a played-back 720p D435i, recording, on two cores", json.loads(output))
    if learning:
        show("Learning, on the recording repeated", measure_learning(recording))


main()
