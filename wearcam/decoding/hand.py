"""One hand's story: from what is seen of it at each tick to grasps, releases and losses."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from wearcam.decoding.candidates import ChangeDetector
from wearcam.decoding.model import Change, DecoderSettings, Sample
from wearcam.decoding.online import OnlineDecoder
from wearcam.vocabulary import NS_PER_S, Kind, Reason, State

STATES: tuple[State, State] = ("free", "active")
_GRACE_NS = NS_PER_S // 2  # a hand may be out of sight for this long and keep its state
_BRIEF_LOSS_NS = 2 * NS_PER_S  # a hold goes on across a loss this short
_GLIMPSE_S = 0.2  # less sight than this does not find a hand
_RENAMING_NS = NS_PER_S // 2


@dataclass(frozen=True)
class Sighting:
    sample: Sample
    gesture_scores: np.ndarray
    object_scores: np.ndarray  # all zero for a thing unlike any that the model knows


@dataclass(frozen=True)
class Absence:
    reason: Reason
    is_certain: bool  # no camera works, so waiting for the hand to show again is pointless


@dataclass(frozen=True)
class Names:
    gestures: tuple[str, ...]
    objects: tuple[str, ...]
    min_confidence: float | None  # None where the model's names are not to be trusted


@dataclass(frozen=True)
class Decision:
    kind: Kind
    t_ns: int
    state: State
    reason: Reason | None = None
    grasp_id: int | None = None
    gesture: str | None = None
    object: str | None = None
    confidence: float | None = None


class HandTracker:
    def __init__(self, detector: ChangeDetector, settings: DecoderSettings, names: Names, max_lag_s: float) -> None:
        self.latest: Decision | None = None
        self._holds = 0
        self._broken_hold: Decision | None = None  # the `lost` that cut the last hold short
        self._absent_since_ns: int | None = None
        self._max_lag_s = max_lag_s
        self._recent: deque[Sighting] = deque()
        self._named_ns = 0
        self._name_sums: list[np.ndarray] = []
        self.use_model(detector, settings, names)

    def use_model(self, detector: ChangeDetector, settings: DecoderSettings, names: Names) -> None:
        """Start decoding afresh. The hand keeps its state until the evidence says otherwise."""
        self._detector, self._settings, self._names = detector, settings, names
        self._decoder = OnlineDecoder(detector, settings, self._max_lag_s)
        self._recent.clear()
        self._naming_s = 0.0
        self._name_sums = [np.zeros(len(names.gestures)), np.zeros(len(names.objects))]

    @property
    def _state(self) -> State:
        return self.latest.state if self.latest else "unknown"

    def see(self, sighting: Sighting) -> list[Decision]:
        now_ns = sighting.sample.t_ns
        self._absent_since_ns = None
        self._recent.append(sighting)
        decisions = self._decide(self._decoder.step(now_ns, sighting.sample))
        if self._state == "active" and self._names.min_confidence is not None:
            decisions += self._rename(sighting)
        while self._recent[0].sample.t_ns < now_ns - self._max_lag_s * NS_PER_S:
            self._recent.popleft()
        return decisions

    def miss(self, now_ns: int, absence: Absence) -> list[Decision]:
        if self._absent_since_ns is None:
            self._absent_since_ns = now_ns
        if (
            self._state == "unknown"
            and self._recent
            and sum(each.sample.weight_s for each in self._recent) < _GLIMPSE_S
        ):
            self._restart()
        if absence.is_certain or now_ns - self._absent_since_ns >= _GRACE_NS:
            return self.lose(now_ns, absence.reason)
        return self._decide(self._decoder.step(now_ns, None))

    def lose(self, now_ns: int, reason: Reason) -> list[Decision]:
        """Commit what is pending, then become unknown."""
        decisions = []
        if self._recent:
            decisions = self._decide(self._decoder.finish())
            self._restart()
        if self.latest and self.latest.state == "unknown":
            return (
                decisions
                if self.latest.reason == reason
                else [self._record(Decision("lost", now_ns, "unknown", reason))]
            )
        grasp_id = self.latest.grasp_id if self.latest and self._state == "active" else None
        since_ns = now_ns if self._absent_since_ns is None else self._absent_since_ns
        lost = self._record(Decision("lost", since_ns, "unknown", reason, grasp_id))
        self._broken_hold = lost if grasp_id else None
        return [*decisions, lost]

    def _restart(self) -> None:
        self.use_model(self._detector, self._settings, self._names)

    def _record(self, decision: Decision) -> Decision:
        self.latest = replace(decision, t_ns=max(decision.t_ns, self.latest.t_ns)) if self.latest else decision
        return self.latest

    def _decide(self, changes: list[Change]) -> list[Decision]:
        decisions = []
        for index, change in enumerate(changes):
            state, previous = STATES[change.state], self._state
            if state == previous:
                continue
            end_ns = changes[index + 1].t_ns if index + 1 < len(changes) else np.inf
            support = [each for each in self._recent if change.t_ns <= each.sample.t_ns < end_ns] or [self._recent[-1]]
            confidence = round(float(np.mean([each.sample.scores[change.state] for each in support])), 3)
            kind: Kind = "found" if previous == "unknown" else "grasp" if state == "active" else "release"
            decision = Decision(kind, change.t_ns, state, confidence=confidence)
            if state == "active":
                decision = self._begin_hold(decision, support)
            elif kind == "release":
                decision = replace(decision, grasp_id=self._holds)
            self._broken_hold = None
            decisions.append(self._record(decision))
        return decisions

    def _begin_hold(self, decision: Decision, support: list[Sighting]) -> Decision:
        if not self._broken_hold or decision.t_ns - self._broken_hold.t_ns > _BRIEF_LOSS_NS:
            self._holds += 1
        self._name_sums = [
            np.sum([each.sample.weight_s * each.gesture_scores for each in support], axis=0),
            np.sum([each.sample.weight_s * each.object_scores for each in support], axis=0),
        ]
        self._named_ns, self._naming_s = support[-1].sample.t_ns, sum(each.sample.weight_s for each in support)
        gesture, thing = self._best_names()
        return replace(decision, grasp_id=self._holds, gesture=gesture, object=thing)

    def _best_names(self) -> list[str | None]:
        threshold = self._names.min_confidence
        return [
            names[sums.argmax()]
            if threshold is not None and names and sums.max() > threshold * self._naming_s
            else None
            for names, sums in zip((self._names.gestures, self._names.objects), self._name_sums, strict=True)
        ]

    def _rename(self, sighting: Sighting) -> list[Decision]:
        """Names belong to a hold and pool all of its frames, so they never contradict the state."""
        sample = sighting.sample
        self._naming_s += sample.weight_s * sample.scores[1]
        for sums, scores in zip(self._name_sums, (sighting.gesture_scores, sighting.object_scores), strict=True):
            sums += sample.weight_s * sample.scores[1] * scores
        if self.latest is None or sample.t_ns - self._named_ns < _RENAMING_NS:
            return []
        self._named_ns = sample.t_ns
        gesture, thing = self._best_names()
        if (gesture, thing) == (self.latest.gesture, self.latest.object):
            return []
        # Dated at the edge of what is final, since a release that is still pending must come after it.
        t_ns = sample.t_ns - round(self._max_lag_s * NS_PER_S)
        return [self._record(replace(self.latest, kind="update", t_ns=t_ns, gesture=gesture, object=thing))]
