"""Calibration, fusion, auto-labels and the multi-encoder net, on rendered scenes."""

import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tools.accuracy.states import wearcam
from tools.simulator.climate import CASES
from tools.simulator.multimodal import LIGHTS_OUT_SHARE, write_multimodal
from tools.simulator.target import write_target_recording
from wearcam.calibration import CALIBRATION_FILE, Calibration, read_calibration
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.errors import WearcamError
from wearcam.learning.autolabel import autolabel, thermal_moments
from wearcam.learning.box_tracker import BoxTracker, inside_boxes
from wearcam.learning.mask_scores import MaskTally, mask_scores
from wearcam.learning.takes import Take
from wearcam.perception.model import Model
from wearcam.perception.registration import SEEN, Registration
from wearcam.recording import masks

Figures = tuple[str, dict[str, Any]]
TUNING_SEEDS, TEST_SEEDS = (6000, 6100), (7000, 7100)
_SECONDS = 5
_NET_STEPS = 600


def rendered(work: Path, seeds: tuple[int, ...]) -> dict[str, list[Take]]:
    takes = defaultdict(list)
    for seed, case in ((first + index, case) for first in seeds for index, case in enumerate(CASES)):
        if not ((folder := work / "multimodal" / f"{case}-{seed}") / "labels.csv").exists():
            write_multimodal(folder, seed, _SECONDS, case)
            for t_s in np.arange(0, LIGHTS_OUT_SHARE * _SECONDS - 0.01, 0.1) if case == "lights-out" else ():
                masks.mask_path(folder / masks.MASKS, t_s).unlink()  # only the dark is scored
        takes[case].append(open_take(Config(), folder))
    return takes


def registration_errors_px(found: Calibration, truth: Calibration) -> np.ndarray:
    """In the thermal picture, for points all over the head picture at the distances of hands."""
    errors_px = []
    for distance_m in (0.3, 0.45, 0.7):
        nearness = np.full((36, 64), 1 / distance_m, np.float32)
        (places, sight), (true_places, true_sight) = (
            Registration(each, (64, 36)).places(nearness) for each in (found, truth)
        )
        errors_px.append(np.linalg.norm(places - true_places, axis=2)[(sight == SEEN) & (true_sight == SEEN)])
    return np.concatenate(errors_px)


def calibration_figures() -> Iterator[Figures]:
    for seed in (7000, 7001, 7002):
        with tempfile.TemporaryDirectory() as work:
            truth = write_target_recording(folder := Path(work, "target"), seed)
            wearcam("calibrate", folder)
            errors_px = registration_errors_px(found := read_calibration(folder / CALIBRATION_FILE), truth)
        yield (
            f"calibration {seed}",
            {
                "mean_px": float(errors_px.mean()),
                "p95_px": float(np.percentile(errors_px, 95)),
                "delay_error_ms": found.thermal_delay_ms - truth.thermal_delay_ms,
            },
        )


def _hand_ious(rows: list[dict[str, Any]]) -> dict[str, float]:
    return {"+".join(row["modalities"]): row["hand_iou"] for row in rows}


def fusion_figures(model: Model, work: Path) -> Iterator[Figures]:
    by_case = {
        case: _hand_ious(mask_scores(model, takes, ablation=True)) for case, takes in rendered(work, TEST_SEEDS).items()
    }
    yield from ((f"fusion, {case}", figures) for case, figures in by_case.items())
    lit = [figures for case, figures in by_case.items() if case != "lights-out"]
    yield "fusion, mean of the lit cases", {name: float(np.mean([each[name] for each in lit])) for name in lit[0]}


def _table_3(model: Model, take: Take, tallies: dict[str, MaskTally]) -> None:
    """The paper's form, in which heat alone makes the mask."""
    by_colour, by_heat, scored_s = BoxTracker(), BoxTracker(), set(masks.mask_times_s(take.folder / masks.MASKS))
    for moment, found, _ in thermal_moments(model, take):
        is_warm = (logits := np.clip(np.asarray(found.heat_ratios), -2, 2)) > 0
        hints = found.hand_map.mask(logits.shape[::-1])
        seen = found.colour.mask(logits.shape[::-1]) if found.colour else 0 * hints
        insides = {
            "thermal mask alone": np.ones_like(is_warm),
            "with a colour tracker": inside_boxes(by_colour.step(seen > 0, seen).boxes, logits.shape),
            "with a thermal tracker": inside_boxes(by_heat.step(is_warm, hints).boxes, logits.shape),
        }
        if moment.t_s in scored_s:
            truth = masks.read_mask(take.folder / masks.MASKS, moment.t_s)
            for name, inside in insides.items():
                tallies[name].add(
                    truth, (cv2.resize(np.where(inside, logits, -2), truth.shape[::-1]) > 0).astype(np.uint8)
                )


def autolabel_figures(model: Model, work: Path) -> Iterator[Figures]:
    tallies: dict[str, MaskTally] = defaultdict(MaskTally)
    spent_s, footage_s, refused = 0.0, 0.0, 0
    for case, take in ((case, take) for case, takes in rendered(work, TEST_SEEDS).items() for take in takes):
        try:
            list(thermal_moments(model, take))
        except WearcamError:
            refused += 1
            continue
        _table_3(model, take, tallies)
        with tempfile.TemporaryDirectory() as folder:
            start_s = time.process_time()
            frames, scored_s = (
                autolabel(model, take, Path(folder)).frames,
                masks.mask_times_s(take.folder / masks.MASKS),
            )
            spent_s, footage_s = spent_s + time.process_time() - start_s, footage_s + len(frames) / 30
            for frame in (frame for frame in frames if frame.t_s in scored_s):
                pair = masks.read_mask(take.folder / masks.MASKS, frame.t_s), masks.read_mask(Path(folder), frame.t_s)
                for name in ("as shipped", case, "flagged" if frame.flag else "not flagged"):
                    tallies[name].add(*pair)
    yield from ((f"auto-labels, {name}", tally.figures()) for name, tally in tallies.items())
    yield "auto-labels", {"times_real_time_at_30_hz": footage_s / spent_s, "scenes_refused": refused}


def net_figures(model: Model, work: Path) -> Iterator[Figures]:
    """The net learns from auto-labels of the tuning scenes, and is scored against the truth of the others."""
    if not (out := work / "multimodal-model").exists():
        labelled = []
        for take in (take for takes in rendered(work, TUNING_SEEDS).values() for take in takes):
            copy = shutil.copytree(
                take.folder,
                work / "auto-labelled" / take.folder.name,
                ignore=shutil.ignore_patterns(masks.MASKS, "labels.csv"),
                dirs_exist_ok=True,
            )
            autolabel(model, take, copy / masks.MASKS)
            labelled.append(copy)
        # In its own process: PyTorch's compiler and Mesa bring different builds of LLVM.
        wearcam("train", *labelled, "--out", out, "--model", model.folder, "--steps", str(_NET_STEPS))
    tested = [takes[0] for takes in rendered(work, TEST_SEEDS).values()]
    for title, scored in (("multi-encoder net", Model(out)), ("fusion on the same scenes", model)):
        yield from (
            (f"{title}, {'+'.join(row.pop('modalities'))}", row) for row in mask_scores(scored, tested, ablation=True)
        )
