"""Scores a model on labelled recordings."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wearcam.learning.metrics import Tally, name_figures
from wearcam.learning.takes import Take
from wearcam.learning.trace import NAME_TASKS, NameTask, Trace, stretches
from wearcam.perception.model import Model
from wearcam.pipeline import CoreSettings
from wearcam.recording.labels import names_at, states_at
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS, ROLES, Hand, Slot

DECODERS = ("per_frame", "online", "offline")
_CAMERA_SETS: dict[str, tuple[Slot, ...]] = {"head": ("head",), "wrist": HANDS, "both": ROLES}
FREE, UNNAMED, UNKNOWN = "(free)", "(unnamed)", "(unknown)"


@dataclass(frozen=True)
class Timelines:
    recording: str
    hand: Hand
    times_s: np.ndarray
    rows: dict[str, np.ndarray]


def _classes(states: np.ndarray, names: np.ndarray) -> np.ndarray:
    """The paper's form of a naming task, in which free is one more class."""
    return np.select([states < 0, states == 0, names == ""], [UNKNOWN, FREE, UNNAMED], names)


class Evaluation:
    def __init__(self, model: Model, takes: list[Take], settings: CoreSettings) -> None:
        self._model = model
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self._names: dict[tuple[str, str, NameTask], Counter[tuple[str, str]]] = defaultdict(Counter)
        known = model.manifest.names
        self._spellings = {
            task: {name.casefold(): name for name in names}
            for task, names in zip(NAME_TASKS, (known.gestures, known.objects), strict=True)
        }
        self._recordings: list[dict[str, Any]] = []
        self._delays_s: list[float] = []
        self._agreed = self._known = self._dark_events = 0
        self.timelines: list[Timelines] = []
        for number, take in enumerate(takes, 1):
            self._add(
                take, Trace.of(Replay(model, take.sources, settings, f"{take.folder.name} ({number}/{len(takes)})"))
            )

    def _add(self, take: Take, trace: Trace) -> None:
        times_s, own, manifest = trace.times_s, Tally(), self._model.manifest
        for hand in HANDS:
            truth, online = states_at(take.labels, hand, times_s), trace.online(hand)
            offline = trace.offline(hand, self._model.change_detector, manifest.decoder)
            states = dict(zip(DECODERS, (trace.per_frame(hand), online, offline), strict=True))
            for decoder, predicted in states.items():
                for hands in (hand, "both"):
                    self._tallies[decoder, hands].add(times_s, truth, predicted)
            for task in NAME_TASKS:
                names = self._respelt(names_at(take.labels, hand, times_s, task), task)
                self._add_names(trace, hand, task, _classes(truth, names), states)
            own.add(times_s, truth, online)
            self._known += int((online >= 0).sum())
            self._agreed += int(((online >= 0) & (online == offline)).sum())
            if (truth >= 0).any():
                self.timelines.append(Timelines(str(take.folder), hand, times_s, {"labels": truth, **states}))
        self._delays_s += [event.decided_s - event.t_s for event in trace.events if event.kind in ("grasp", "release")]
        self._dark_events += sum(event.reason == "dark" for event in trace.events)
        was_trained_on = bool(set(take.fingerprints) & set(manifest.trained_on))
        self._recordings.append({"name": str(take.folder), "trained_on": was_trained_on, **own.figures()})

    def _respelt(self, names: np.ndarray, task: NameTask) -> np.ndarray:
        """As in training, names that differ only in letter case are one."""
        return np.array([self._spellings[task].setdefault(name.casefold(), name) for name in names], object)

    def _add_names(
        self, trace: Trace, hand: Hand, task: NameTask, truth: np.ndarray, states: dict[str, np.ndarray]
    ) -> None:
        known = self._model.manifest.names
        names = () if known.min_confidence is None else known.gestures if task == "gesture" else known.objects
        each_frame = np.flatnonzero(states["per_frame"] == 1)[:, None] + [0, 1]
        found = {
            "per_frame": trace.pooled_names(hand, task, names, each_frame),
            "online": trace.published_names(hand, task),
            "offline": trace.pooled_names(hand, task, names, stretches(states["offline"] == 1)),
        }
        labelled = (truth != UNKNOWN) & (truth != UNNAMED)
        for decoder, predicted in found.items():
            for hands in (hand, "both"):
                self._names[decoder, hands, task].update(
                    zip(truth[labelled], _classes(states[decoder], predicted)[labelled], strict=True)
                )

    def _figures(self, decoder: str, hands: str) -> dict[str, Any]:
        named = {
            task: name_figures(self._names[decoder, hands, task], FREE, {FREE, UNNAMED, UNKNOWN}) for task in NAME_TASKS
        }
        return self._tallies[decoder, hands].figures() | {
            f"{task}_{key}": value for task in NAME_TASKS for key, value in named[task].items()
        }

    def confusions(self) -> dict[str, dict[str, dict[str, int]]]:
        """For each task that has labels: frames by true class, then by the online decoder's."""
        counts = self._tallies["online", "both"].confusion.tolist()
        tables = {
            "state": {
                true: dict(zip(("free", "active", "unknown"), row, strict=True))
                for true, row in zip(("free", "active"), counts, strict=True)
            }
        }
        for task in NAME_TASKS:
            table: dict[str, dict[str, int]] = defaultdict(dict)
            for (true, found), count in sorted(self._names["online", "both", task].items()):
                table[true][found] = count
            if table.keys() - {FREE}:
                tables[task] = dict(table)
        return tables

    def report(self) -> dict[str, Any]:
        """The online decoder's figures, which are what a subscriber gets, and then their breakdowns."""
        delays_s = self._delays_s
        return {
            "model": self._model.manifest.name,
            "trained_on": [each["name"] for each in self._recordings if each["trained_on"]],
            **self._figures("online", "both"),
            "decision_delay_s": round(float(np.median(delays_s)), 3) if delays_s else None,
            "max_decision_delay_s": round(max(delays_s), 3) if delays_s else None,
            "online_offline_agreement": round(self._agreed / self._known, 4) if self._known else None,
            "dark_events": self._dark_events,
            "hands": {hand: self._figures("online", hand) for hand in HANDS},
            "decoders": {decoder: self._figures(decoder, "both") for decoder in DECODERS},
            "confusion": self.confusions(),
            "recordings": self._recordings,
        }


def comparison(model: Model, takes: list[Take], settings: CoreSettings) -> list[dict[str, Any]]:
    """HandCam's Table 1: a row for each set of cameras, with and without alignment, and for each decoder."""
    rows = []
    for cameras, slots in _CAMERA_SETS.items():
        able = [take.only(slots) for take in takes if take.only(slots).sources]
        for align in ((False,) if cameras == "head" else (False, True)) if able else ():
            decoders = Evaluation(model, able, replace(settings, align=align)).report()["decoders"]
            rows += [
                {"cameras": cameras, "aligned": align, "decoder": decoder, **figures}
                for decoder, figures in decoders.items()
            ]
    return rows
