"""The same dynamic programme as samples arrive, with bounded lag and constant memory."""

import math
from collections import deque

import numpy as np

from wearcam.decoding.candidates import CandidateFinder, ChangeDetector
from wearcam.decoding.model import Change, DecoderSettings, Sample, pairwise_score, viterbi_step, with_evidence
from wearcam.vocabulary import NS_PER_S


class OnlineDecoder:
    """Commits a change when all surviving paths agree on it, and at the latest after `max_lag_s`.

    With `max_lag_s` infinite the result is exactly that of `decode_offline`. With a limit, a path that
    contradicts what was committed stays alive but must pay for one more change. If it wins all the same,
    its state is committed from the earliest moment that is still open, so no wrong state is locked in.
    """

    def __init__(self, detector: ChangeDetector, settings: DecoderSettings, max_lag_s: float) -> None:
        self._finder = CandidateFinder(detector, settings)
        self._settings, self._max_lag_ns = settings, max_lag_s * NS_PER_S
        self.state: int | None = None  # the last committed
        self._open_from_ns = -math.inf  # earlier time is final
        # Candidates not yet committed. All but the open segment's own have their back pointers.
        self._times_ns: deque[int] = deque()
        self._pointers: deque[list[int]] = deque()
        self._closed_scores: list[float] = []
        self._closed_features: np.ndarray = np.zeros(0)
        self._open_scores: list[float] = []
        self._open_features: np.ndarray = np.zeros(0)
        self._open_is_pending = False

    def step(self, now_ns: int, sample: Sample | None) -> list[Change]:
        """Take this tick's sample, if there is one, and return the changes that are now final."""
        if sample:
            self._finder.add(sample)
        # A lag shorter than the finder's delay leaves it less to look at, and does not make decisions late.
        changes = self._settle(self._finder.advance(now_ns + max(self._finder.delay_ns - self._max_lag_ns, 0)))
        if math.isfinite(self._max_lag_ns) and self._open_scores:
            changes += self._commit_best(now_ns - self._max_lag_ns, early=True)
        return changes

    def finish(self) -> list[Change]:
        """Commit all that is pending."""
        changes = self._settle(self._finder.advance(math.inf))
        return changes + self._commit_best(math.inf, early=False) if self._open_scores else changes

    def _settle(self, samples: list[Sample]) -> list[Change]:
        changes = []
        for sample in samples:
            if sample.is_candidate or not self._open_scores:
                if self._open_scores:
                    changes += self._close_segment()
                self._open_scores, self._open_features = [0.0] * len(sample.scores), np.zeros(sample.features.shape)
                self._times_ns.append(sample.t_ns)
                self._open_is_pending = True
            self._open_scores = with_evidence(self._open_scores, sample)
            self._open_features += sample.weight_s * sample.features
        return changes

    def _through_open_segment(self) -> tuple[list[float], list[int]]:
        if not self._closed_scores:
            return self._open_scores, list(range(len(self._open_scores)))
        pairwise = pairwise_score(self._closed_features, self._open_features, self._settings)
        return viterbi_step(self._closed_scores, pairwise, self._open_scores)

    def _close_segment(self) -> list[Change]:
        scores, came_from = self._through_open_segment()
        best = max(scores)
        self._closed_scores, self._closed_features = [score - best for score in scores], self._open_features
        if self._open_is_pending:
            self._pointers.append(came_from)
        return self._commit([row[0] for row in self._paths(list(self._pointers))[1:] if len(set(row)) == 1])

    def _paths(self, pointers: list[list[int]]) -> list[list[int]]:
        """A column for each surviving path: its state before the first pending candidate, then after each."""
        rows = [list(range(len(self._open_scores)))]
        for came_from in reversed(pointers):
            rows.append([came_from[state] for state in rows[-1]])
        return rows[::-1]

    def _commit_best(self, deadline_ns: float, early: bool) -> list[Change]:
        scores, came_from = self._through_open_segment()
        # Frames too recent to be settled count as well, up to where another segment may begin.
        for sample in self._finder.unsettled:
            if sample.is_candidate:
                break
            scores = with_evidence(scores, sample)
        origins, *rows = self._paths([*self._pointers, came_from][: len(self._times_ns)])
        if self.state is not None:
            price = 2 * self._settings.pairwise_weight_s
            scores = [score - price * (origin != self.state) for score, origin in zip(scores, origins, strict=True)]
        runner_up, best = sorted(range(len(scores)), key=scores.__getitem__)[-2:]
        is_clear = early and scores[best] - scores[runner_up] >= self._settings.commit_margin_s
        due = len(self._times_ns) if is_clear else sum(t_ns <= deadline_ns for t_ns in self._times_ns)
        changes = []
        if self.state is not None and not self._times_ns:
            changes = self._change(self._open_from_ns, best)
        changes += self._commit([row[best] for row in rows[:due]])
        self._open_from_ns = max(self._open_from_ns, deadline_ns)
        return changes

    def _commit(self, states: list[int]) -> list[Change]:
        changes = []
        for state in states:
            changes += self._change(self._times_ns.popleft(), state)
            if self._pointers:
                self._pointers.popleft()
            else:
                self._open_is_pending = False
        return changes

    def _change(self, t_ns: float, state: int) -> list[Change]:
        if state == self.state:
            return []
        self.state, self._open_from_ns = state, max(t_ns, self._open_from_ns)
        return [Change(math.ceil(self._open_from_ns), state)]
