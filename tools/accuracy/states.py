"""Free against active, through `wearcam evaluate`."""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tools.training import assemble, sources
from wearcam.learning.decoder_fit import candidate_figures
from wearcam.learning.metrics import Tally
from wearcam.perception.model import Model, write_manifest
from wearcam.recording.labels import Label, write_labels
from wearcam.vocabulary import HANDS, Provider

_SHOWN = (
    "frames",
    "accuracy",
    "balanced_accuracy",
    "unknown_share",
    "wrong_share",
    "f1_at_50",
    "false_events_per_min",
    "timing_error_s",
    "decision_delay_s",
    "max_decision_delay_s",
    "online_offline_agreement",
)


def wearcam(*arguments: str | Path) -> bytes:
    return subprocess.run([sys.executable, "-m", "wearcam", *arguments], check=True, capture_output=True).stdout


def evaluate(recordings: list[Path], folder: Path, provider: Provider) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as work:
        (config := Path(work, "config.toml")).write_text(f'provider = "{provider}"')
        report = json.loads(wearcam("evaluate", "--json", "--config", config, "--model", folder, *recordings))
    per_frame = report["decoders"]["per_frame"]["balanced_accuracy"]
    return {name: report[name] for name in _SHOWN} | {
        "per_frame_balanced_accuracy": per_frame,
        "confusion": report["confusion"]["state"],
    }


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


def _pooled(reports: list[dict[str, Any]]) -> dict[str, float]:
    counts = sum(np.array([list(row.values()) for row in report["confusion"].values()]) for report in reports)
    tally = Tally(np.asarray(counts)).figures()
    return {name: tally[name] or 0.0 for name in ("balanced_accuracy", "unknown_share", "wrong_share")}


def _as_if_aimed(model: Model, work: Path) -> Path:
    """A still has no earlier frame to show that its camera is aimed at a hand, as a video has."""
    sight = model.manifest.sight.model_copy(update={"sure_hand_logit": model.manifest.sight.hand_logit})
    folder = shutil.copytree(model.folder, work / "aimed-model", dirs_exist_ok=True)
    write_manifest(folder, model.manifest.model_copy(update={"sight": sight}))
    return folder


def real_figures(model: Model, data: Path, work: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each source is scored by the model that never saw it."""
    provider = model.demanded_provider
    yield "handcam-stills", evaluate(stills := still_recordings(data, work), model.folder, provider)
    yield "handcam-stills, camera known to be aimed", evaluate(stills, _as_if_aimed(model, work), provider)
    reports = {}
    for name in sources.CLIP_SETS:
        reports[name] = evaluate(sources.clips(data, [name]), work / "folds" / str(sources.fold_of(name)), provider)
        yield name, reports[name]
    yield "head sets together", _pooled([reports[name] for name in sources.HEAD_SETS])


def simulated_figures(model: Model, work: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    recordings = assemble.rendered_recordings(work, assemble.TEST_SEEDS)
    yield "simulated", evaluate(recordings, model.folder, model.demanded_provider)
    sequences, settings = assemble.sequences(model, recordings), model.manifest.decoder
    for title, used in (("all", settings), ("detector alone", replace(settings, contrary_evidence_s=float("inf")))):
        recall, per_change = candidate_figures(sequences, model.change_detector, used)
        changes = sum(len(sequence.changes_s) for sequence in sequences)
        yield f"simulated candidates, {title}", {"changes": changes, "recall": recall, "per_change": per_change}
