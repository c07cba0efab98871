"""Free against active, through `wearcam evaluate`."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

from wearcam.recording.labels import Label, write_labels
from wearcam.vocabulary import HANDS

_SHOWN = (
    "frames",
    "accuracy",
    "balanced_accuracy",
    "unknown_share",
    "f1_at_50",
    "false_events_per_min",
    "timing_error_s",
    "decision_delay_s",
    "max_decision_delay_s",
    "online_offline_agreement",
)


def evaluate(recordings: list[Path], *options: str | Path) -> dict[str, float]:
    command = [sys.executable, "-m", "wearcam", "evaluate", "--json", *options, *recordings]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    per_frame = report["decoders"]["per_frame"]["balanced_accuracy"]
    return {name: report[name] for name in _SHOWN} | {"per_frame_balanced_accuracy": per_frame}


def still_recordings(data: Path, work: Path) -> list[Path]:
    """Each of the HandCam stills as a recording of one frame."""
    folders = []
    for row in csv.DictReader((data / "handcam-stills" / "stills.csv").read_text().splitlines()):
        folder, hand = work / "handcam-stills" / Path(row["file"]).stem, HANDS[HANDS.index(row["hand"])]
        (folder / hand).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data / "handcam-stills" / row["file"], folder / hand / row["file"])
        write_labels(folder / "labels.csv", [Label(hand, 0, 0.03, row["state"])])
        folders.append(folder)
    return folders
