"""Opens an export of an uneven recording with the real LeRobot loader, and compares its frames and states."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from tools.uneven_recording import HOLDS, frame_number, write_uneven_recording
from wearcam.vocabulary import HANDS

_LOADER = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
data_set = LeRobotDataset("local/wearcam", root=sys.argv[1], video_backend="pyav")
for item in (data_set[index] for index in range(len(data_set))):
    row = (255 * item["observation.images.head"][0, 40:41]).tolist()
    print(json.dumps([item["recording_time_s"].item(), item["observation.state"].tolist(), item["task"], row]))
"""


@click.command()
@click.argument("python", type=click.Path(exists=True))
def main(python: str) -> None:
    """PYTHON is the interpreter of an environment that has lerobot, which cannot share wearcam's."""
    with tempfile.TemporaryDirectory() as work:
        recordings = (
            write_uneven_recording(Path(work, "a")),
            write_uneven_recording(Path(work, "b"), [(0.5, "start"), (8, "end")]),
        )
        subprocess.run(
            [sys.executable, "-m", "wearcam", "export", *recordings, "--format=lerobot", f"--out={work}/set"],
            check=True,
        )
        lines = subprocess.run(
            [python, "-c", _LOADER, f"{work}/set"], check=True, stdout=subprocess.PIPE
        ).stdout.splitlines()
    items, wrong = [json.loads(line) for line in lines], 0
    for t_s, states, _, row in items:
        expected = [
            any(hand == own and start_s <= t_s + 1e-4 < end_s for own, start_s, end_s, _ in HOLDS) for hand in HANDS
        ]
        wrong += states != expected or abs(frame_number(np.array(row)) / 29.97 - t_s) > 0.06
    click.echo(f"{len(items)} frames of the tasks {sorted({item[2] for item in items})}; {wrong} do not match")
    sys.exit(bool(wrong) or not items)


main()
