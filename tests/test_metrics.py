import numpy as np
import pytest

from wearcam.learning.metrics import Tally


def figures(truth, predicted):
    """Timelines at 10 frames a second: f free, A active, and a dot for unlabelled or unknown."""
    tally = Tally()
    codes = [np.array([".fA".index(letter) - 1 for letter in text]) for text in (truth, predicted)]
    tally.add(np.arange(len(truth)) / 10, *codes)
    return tally.figures()


def test_unknown_counts_as_wrong_and_unlabelled_not_at_all():
    found = figures("ffffff..AA", "ffffffAfA.")
    assert (found["frames"], found["accuracy"], found["balanced_accuracy"]) == (8, 0.875, 0.75)
    assert found["unknown_share"] == 0.125


def test_one_state_alone_has_no_balanced_accuracy():
    assert figures("ffff", "ffff")["balanced_accuracy"] is None


def test_flicker_costs_segment_f1_and_counts_as_false_events():
    found = figures("f" * 10 + "A" * 10, "ffffAfffff" + "A" * 10)
    assert found["f1_at_50"] == pytest.approx(2 * 2 / (2 + 4), abs=1e-3)
    assert found["false_events_per_min"] == pytest.approx(60)


@pytest.mark.parametrize(("predicted", "error_s"), [("ffffAAAAAA", 0), ("fffffffAAA", 0.2), ("ffAAAAAAAA", 0.1)])
def test_timing_error_counts_from_the_edges_of_the_unlabelled_transition(predicted, error_s):
    found = figures("fff..AAAAA", predicted)
    assert (found["timing_error_s"], found["changes_found_share"], found["false_events_per_min"]) == (error_s, 1, 0)
