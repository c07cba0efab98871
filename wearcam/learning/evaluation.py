"""Scores a model on labelled recordings."""

from collections import defaultdict
from typing import Any

import numpy as np

from wearcam.learning.metrics import Tally
from wearcam.learning.trace import Trace
from wearcam.perception.model import Model
from wearcam.recording.labels import Label, states_at
from wearcam.vocabulary import HANDS

DECODERS = ("per_frame", "online", "offline")


class Evaluation:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self._recordings: list[dict[str, Any]] = []
        self._delays_s: list[float] = []
        self._agreed = self._known = 0

    def add(self, name: str, trace: Trace, labels: list[Label]) -> None:
        times_s, own = trace.times_s, Tally()
        for hand in HANDS:
            truth = states_at(labels, hand, times_s)
            online, offline = (
                trace.online(hand),
                trace.offline(hand, self._model.change_detector, self._model.manifest.decoder),
            )
            for decoder, predicted in zip(DECODERS, (trace.per_frame(hand), online, offline), strict=True):
                for hands in (hand, "both"):
                    self._tallies[decoder, hands].add(times_s, truth, predicted)
            own.add(times_s, truth, online)
            self._known += int((online >= 0).sum())
            self._agreed += int(((online >= 0) & (online == offline)).sum())
        self._delays_s += [event.decided_s - event.t_s for event in trace.events if event.kind in ("grasp", "release")]
        self._recordings.append({"name": name, **own.figures()})

    def report(self) -> dict[str, Any]:
        """The online decoder's figures, which are what a subscriber gets, and then their breakdowns."""
        delays_s = self._delays_s
        return {
            "model": self._model.manifest.name,
            **self._tallies["online", "both"].figures(),
            "decision_delay_s": round(float(np.median(delays_s)), 3) if delays_s else None,
            "max_decision_delay_s": round(max(delays_s), 3) if delays_s else None,
            "online_offline_agreement": round(self._agreed / self._known, 4) if self._known else None,
            "hands": {hand: self._tallies["online", hand].figures() for hand in HANDS},
            "decoders": {decoder: self._tallies[decoder, "both"].figures() for decoder in DECODERS},
            "recordings": self._recordings,
        }
