"""Finds the frames at which the state may change."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from wearcam.decoding.model import DecoderSettings, Sample
from wearcam.vocabulary import NS_PER_S

ChangeDetector = Callable[[np.ndarray], float]  # from the change feature to a logit


@dataclass(slots=True)
class _Entry:
    sample: Sample
    change_logit: float = -math.inf


def change_feature(samples: list[Sample], index: int, span_ns: int) -> np.ndarray:
    """Equation 1, about the moment between `samples[index]` and the one before it."""
    edge_ns = (samples[index - 1].t_ns + samples[index].t_ns) // 2
    before = min(samples[:index], key=lambda sample: abs(sample.t_ns - edge_ns + span_ns))
    after = min(samples[index:], key=lambda sample: abs(sample.t_ns - edge_ns - span_ns))
    return np.abs(after.features - before.features)


class CandidateFinder:
    """Marks peaks of the change detector, and the start of any sustained evidence for another state.

    The second kind is a safety net: without a candidate the decoder could never leave a wrong state.
    Samples come back from `advance` once they are settled, `delay_ns` later.
    """

    def __init__(self, detector: ChangeDetector, settings: DecoderSettings) -> None:
        self._detector, self._settings = detector, settings
        self._span_ns = round(settings.change_span_s * NS_PER_S)
        self._suppression_ns = round(settings.suppression_s * NS_PER_S)
        self.delay_ns = self._span_ns + self._suppression_ns
        self._entries: deque[_Entry] = deque()
        self._scored = self._settled = 0  # how many of the entries
        self._leader = 0
        self._contrary: dict[int, tuple[float, int]] = {}  # by state: seconds of evidence, and since when

    @property
    def unsettled(self) -> list[Sample]:
        return [entry.sample for entry in self._entries][self._settled :]

    def add(self, sample: Sample) -> None:
        chances = sample.scores.tolist()
        if not self._entries:
            self._leader = chances.index(max(chances))
        self._entries.append(_Entry(sample))
        # A cumulative sum test of every state against the one that has been leading.
        for state, chance in enumerate(chances):
            evidence_s, since_ns = self._contrary.pop(state, (0, sample.t_ns))
            if (evidence_s := evidence_s + sample.weight_s * (chance - chances[self._leader])) > 0:
                self._contrary[state] = evidence_s, since_ns
        if self._contrary:
            rival, (evidence_s, since_ns) = max(self._contrary.items(), key=lambda item: item[1][0])
            if evidence_s >= self._settings.contrary_evidence_s:
                next(each for each in self.unsettled if each.t_ns >= since_ns).is_candidate = True
                self._leader, self._contrary = rival, {}

    def advance(self, now_ns: float) -> list[Sample]:
        """The samples that are settled by `now_ns`, oldest first."""
        entries = self._entries
        samples = [entry.sample for entry in entries]
        while self._scored < len(entries) and samples[self._scored].t_ns + self._span_ns <= now_ns:
            if self._scored:
                entries[self._scored].change_logit = self._detector(
                    change_feature(samples, self._scored, self._span_ns)
                )
            self._scored += 1
        first = self._settled
        while self._settled < self._scored and samples[self._settled].t_ns + self.delay_ns <= now_ns:
            samples[self._settled].is_candidate |= self._is_peak(entries[self._settled])
            self._settled += 1
        settled = samples[first : self._settled]
        while self._settled > 1 and entries[1].sample.t_ns < entries[self._settled - 1].sample.t_ns - self.delay_ns:
            entries.popleft()
            self._settled -= 1
            self._scored -= 1
        return settled

    def _is_peak(self, entry: _Entry) -> bool:
        """Non-maximum suppression. Of equal peaks the earliest stays."""
        t_ns = entry.sample.t_ns
        return entry.change_logit >= self._settings.change_threshold and all(
            (other.change_logit, t_ns) <= (entry.change_logit, other.sample.t_ns)
            for other in self._entries
            if abs(other.sample.t_ns - t_ns) <= self._suppression_ns
        )


def mark_candidates(samples: Iterable[Sample], detector: ChangeDetector, settings: DecoderSettings) -> list[Sample]:
    """Copies of a whole sequence's samples, marked as they would be live."""
    finder, marked = CandidateFinder(detector, settings), []
    for sample in samples:
        finder.add(Sample(sample.t_ns, sample.weight_s, sample.scores, sample.features))
        marked += finder.advance(sample.t_ns)
    return marked + finder.advance(math.inf)
