"""Scores a timeline of states against labels. Timelines hold 0 free, 1 active, -1 unknown or unlabelled."""

import itertools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

OVERLAPS = (0.10, 0.25, 0.50)
_MATCH_WINDOW_S = 0.5
_MAX_TRANSITION_S = 1.0  # an unlabelled gap up to this long, between two states, is one change


def _runs(states: np.ndarray) -> list[tuple[int, int, int]]:
    """(start, end, state) of each run of equal states."""
    edges = [0, *(np.flatnonzero(np.diff(states)) + 1).tolist(), len(states)]
    return [(start, end, int(states[start])) for start, end in itertools.pairwise(edges) if end > start]


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None


@dataclass
class Tally:
    """Counts that add up over hands and recordings."""

    confusion: np.ndarray = field(default_factory=lambda: np.zeros((2, 3), int))  # truth by free, active, unknown
    segment_hits: np.ndarray = field(default_factory=lambda: np.zeros(len(OVERLAPS), int))
    segments: int = 0  # true and predicted together
    labelled_s: float = 0.0
    true_changes: int = 0
    false_events: int = 0
    timing_errors_s: list[float] = field(default_factory=list)

    def add(self, times_s: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> None:
        labelled = truth >= 0
        if not labelled.any():
            return
        np.add.at(self.confusion, (truth[labelled], predicted[labelled]), 1)
        self.labelled_s += float(np.gradient(times_s)[labelled].sum()) if len(times_s) > 1 else 0
        self._add_segments(truth[labelled], predicted[labelled])
        self._add_changes(times_s, truth, predicted)

    def _add_segments(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        true_runs, found_runs = _runs(truth), [run for run in _runs(predicted) if run[2] >= 0]
        self.segments += len(true_runs) + len(found_runs)
        true_index = np.repeat(np.arange(len(true_runs)), [end - start for start, end, _ in true_runs])
        best_overlap = np.zeros(len(true_runs))
        for start, end, state in found_runs:
            overlap, index = max(
                (
                    (min(end, true_end) - max(start, true_start))
                    / (max(end, true_end) - min(start, true_start))
                    * (state == true_state),
                    index,
                )
                for index in range(true_index[start], true_index[end - 1] + 1)
                for true_start, true_end, true_state in [true_runs[index]]
            )
            best_overlap[index] = max(best_overlap[index], overlap)
        self.segment_hits += (best_overlap[:, None] >= OVERLAPS).sum(axis=0)

    def _add_changes(self, times_s: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> None:
        """A true change lies somewhere in the gap between two labels, so its timing error is a lower bound."""
        labelled_runs = [run for run in _runs(truth) if run[2] >= 0]
        found = np.flatnonzero((predicted[1:] != predicted[:-1]) & (predicted[1:] >= 0) & (predicted[:-1] >= 0)) + 1
        found_s, unmatched = times_s[found], np.ones(len(found), bool)
        for (_, end, before), (start, _, after) in itertools.pairwise(labelled_runs):
            if before == after or times_s[start] - times_s[end] > _MAX_TRANSITION_S:
                continue
            self.true_changes += 1
            near = range(*np.searchsorted(found_s, [times_s[end] - _MATCH_WINDOW_S, times_s[start] + _MATCH_WINDOW_S]))
            options = [
                (max(times_s[end] - found_s[index], found_s[index] - times_s[start], 0), index)
                for index in near
                if unmatched[index] and predicted[found[index]] == after
            ]
            if options:
                error_s, index = min(options)
                unmatched[index] = False
                self.timing_errors_s.append(float(error_s))
        self.false_events += int((unmatched & (truth[found] >= 0)).sum())

    def figures(self) -> dict[str, float | None]:
        per_state = self.confusion.sum(axis=1)
        frames, right = int(per_state.sum()), self.confusion.diagonal()
        return {
            "frames": frames,
            "accuracy": _ratio(right.sum(), frames),
            "balanced_accuracy": _ratio((right / per_state).sum(), 2) if per_state.all() else None,
            "unknown_share": _ratio(self.confusion[:, -1].sum(), frames),
            "wrong_share": _ratio(self.confusion[0, 1] + self.confusion[1, 0], frames),
            **{
                f"f1_at_{overlap * 100:.0f}": _ratio(2 * hits, self.segments)
                for overlap, hits in zip(OVERLAPS, self.segment_hits, strict=True)
            },
            "changes_found_share": _ratio(len(self.timing_errors_s), self.true_changes),
            "false_events_per_min": _ratio(self.false_events, self.labelled_s / 60),
            "timing_error_s": round(float(np.median(self.timing_errors_s)), 3) if self.timing_errors_s else None,
        }


def name_figures(pairs: Counter[tuple[str, str]], free: str, not_names: set[str]) -> dict[str, float | None]:
    """From frames counted by true and found class. `accuracy` is the paper's, with free as a class."""
    held = {pair: count for pair, count in pairs.items() if pair[0] != free}
    right_while_held = sum(count for (true, found), count in held.items() if true == found)
    named = sum(count for (_, found), count in held.items() if found not in not_names)
    return {
        "accuracy": _ratio(right_while_held + pairs[free, free], pairs.total()) if held else None,
        "accuracy_while_held": _ratio(right_while_held, sum(held.values())),
        "precision": _ratio(right_while_held, named),
    }
