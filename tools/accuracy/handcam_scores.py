"""The decoder alone, on a real classifier's published scores for the HandCam test half.

The set holds no features, so the 24 class probabilities stand in for them, and the change detector is
the summed change feature: how much probability moved between the frames on either side.
"""

import csv
import itertools
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wearcam.decoding.candidates import mark_candidates
from wearcam.decoding.model import DecoderSettings, Sample
from wearcam.decoding.offline import decode_offline
from wearcam.learning.decoder_fit import decode_online
from wearcam.learning.trace import timeline
from wearcam.pipeline import DEFAULT_MAX_LAG_S
from wearcam.vocabulary import NS_PER_S

_FPS, _CLASSES = 6, 24
Track = tuple[list[Sample], np.ndarray]


def _moved_probability(change_feature: np.ndarray) -> float:
    return float(change_feature.sum()) / 2


def _tracks(folder: Path) -> dict[str, list[Track]]:
    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((folder / name).read_text().splitlines()))

    def key(row: dict[str, str]) -> tuple[str, ...]:
        return row["scene"], row["sequence"], row["hand"], row["frame"]

    truth = {key(row): int(row["object"]) for row in rows("labels.csv") if row["split"] == "test"}
    tracks = defaultdict(list)
    for (scene, *_), group in itertools.groupby(rows("scores.csv"), lambda row: key(row)[:3]):
        samples, states = [], []
        for row in group:
            best = {int(row[f"object{rank}"]): float(row[f"score{rank}"]) for rank in (1, 2, 3)}
            scores = np.full(_CLASSES, max(1 - sum(best.values()), 0) / (_CLASSES - 3))
            scores[list(best)] = list(best.values())
            samples.append(Sample((int(row["frame"]) - 1) * NS_PER_S // _FPS, 1 / _FPS, scores, scores))
            states.append(truth[key(row)])
        tracks[scene].append((samples, np.array(states)))
    return tracks


def _figures(jobs: list[tuple[list[Track], DecoderSettings]]) -> dict[str, float]:
    timelines: dict[str, list[np.ndarray]] = defaultdict(list)
    for samples, truth, settings in ((*track, settings) for tracks, settings in jobs for track in tracks):
        changes = decode_offline(mark_candidates(samples, _moved_probability, settings), settings)
        timelines["truth"].append(truth)
        timelines["per_frame"].append(np.array([sample.scores.argmax() for sample in samples]))
        timelines["online"].append(decode_online(samples, _moved_probability, settings, DEFAULT_MAX_LAG_S))
        timelines["offline"].append(
            timeline(np.arange(len(truth)) / _FPS, [(each.t_ns / NS_PER_S, each.state) for each in changes])
        )
    joined = {name: np.concatenate(parts) for name, parts in timelines.items()}
    return (
        {
            f"{name}_accuracy": float((joined[name] == joined["truth"]).mean())
            for name in ("per_frame", "online", "offline")
        }
        | {
            f"{name}_changes": sum(int(np.count_nonzero(np.diff(part))) for part in parts)
            for name, parts in timelines.items()
        }
        | {"agreement": float((joined["online"] == joined["offline"]).mean())}
    )


def handcam_figures(data: Path, defaults: DecoderSettings) -> dict[str, dict[str, float]]:
    tracks = _tracks(data / "handcam-scores")
    start = replace(defaults, change_threshold=0.3)
    options = [
        replace(
            start,
            pairwise_weight_s=weight_s,
            commit_margin_s=4 * weight_s,
            contrary_evidence_s=contrary_s,
            min_similarity=1,
        )
        for weight_s, contrary_s in itertools.product((0.08, 0.1, 0.125, 0.15, 0.2), (0.12, 0.6))
    ]

    def merit(scene: str, settings: DecoderSettings) -> float:
        figures = _figures([(tracks[scene], settings)])
        return figures["online_accuracy"] - 0.1 * abs(figures["online_changes"] / figures["truth_changes"] - 1)

    scenes = sorted(tracks)
    tuned = {scene: max(options, key=partial(merit, scene)) for scene in scenes}
    found = {"the default model's settings": _figures([(own, start) for own in tracks.values()])}
    for scene in scenes:
        found[f"tuned on {scene}, the other two"] = _figures(
            [(tracks[other], tuned[scene]) for other in scenes if other != scene]
        )
    pairs = [(tracks[other], tuned[scene]) for scene, other in itertools.permutations(scenes, 2)]
    return found | {"those three pooled, so each scene twice": _figures(pairs)}
