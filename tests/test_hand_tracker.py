import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.test_decoder import SETTINGS, distance
from wearcam.decoding.hand import Absence, HandTracker, Names, Sighting
from wearcam.decoding.model import Sample

TICK_NS = 33_333_333
ABSENCES = {"hidden": Absence("not_seen", False), "dark": Absence("dark", True), "lost": Absence("lost", True)}
HOLDS = {"free": [0.5, 0.5], "active": [0.5, 0.5], "cup": [0.95, 0.05], "pen": [0.05, 0.95]}


def story(*stretches, min_confidence=0.7):
    """Decisions and when they were made, for (what, seconds) stretches."""
    tracker = HandTracker(distance, SETTINGS, Names(("wrap",), ("cup", "pen"), min_confidence), 0.5)
    ticks = [what for what, seconds in stretches for _ in range(round(seconds * 30))]
    decisions = []
    for index, what in enumerate(ticks):
        now_ns = index * TICK_NS
        if what in ABSENCES:
            made = tracker.miss(now_ns, ABSENCES[what])
        else:
            scores = np.array([0.95, 0.05] if what == "free" else [0.05, 0.95])
            made = tracker.see(Sighting(Sample(now_ns, 1 / 30, scores, scores), np.ones(1), np.array(HOLDS[what])))
        decisions += [(decision, now_ns) for decision in made]
    end_ns = len(ticks) * TICK_NS
    return decisions + [(decision, end_ns) for decision in tracker.lose(end_ns, "stopped")]


def outline(decisions):
    return [(decision.kind, decision.reason or decision.state, decision.grasp_id) for decision, _ in decisions]


def test_each_hold_has_one_grasp_and_its_own_id():
    assert outline(story(("free", 1), ("active", 1), ("free", 1), ("active", 1))) == [
        ("found", "free", None),
        ("grasp", "active", 1),
        ("release", "free", 1),
        ("grasp", "active", 2),
        ("lost", "stopped", 2),
    ]


def test_a_hold_keeps_its_id_across_a_brief_loss_only():
    brief, long = (outline(story(("free", 1), ("active", 1), ("lost", gap_s), ("active", 1))) for gap_s in (1, 5))
    assert brief[1:4] == [("grasp", "active", 1), ("lost", "lost", 1), ("found", "active", 1)]
    assert long[3] == ("found", "active", 2)


def test_a_moment_out_of_sight_is_no_event():
    assert outline(story(("active", 1), ("hidden", 0.3), ("active", 1)))[:-1] == [("found", "active", 1)]


def test_a_glimpse_does_not_find_a_hand():
    assert {decision.state for decision, _ in story(("hidden", 1), ("free", 0.1), ("hidden", 1))} == {"unknown"}


def test_a_new_reason_is_an_event():
    assert [reason for _, reason, _ in outline(story(("dark", 1), ("lost", 1)))] == ["dark", "lost", "stopped"]


def test_stopping_commits_what_is_pending():
    assert [kind for kind, _, _ in outline(story(("free", 1), ("active", 0.17)))] == ["found", "grasp", "lost"]


def test_a_name_that_arrives_late_is_an_update_of_the_same_hold():
    decisions = [decision for decision, _ in story(("free", 1), ("active", 1), ("pen", 3), ("free", 1))]
    assert [(each.kind, each.object, each.grasp_id) for each in decisions[1:4]] == [
        ("grasp", None, 1),
        ("update", "pen", 1),
        ("release", None, 1),
    ]


def test_an_untrusted_model_names_nothing():
    assert not any(each.gesture or each.object for each, _ in story(("cup", 2), min_confidence=None))


@given(st.lists(st.tuples(st.sampled_from([*ABSENCES, *HOLDS]), st.sampled_from([0.04, 0.1, 0.3, 0.7])), max_size=14))
def test_any_story_is_consistent(stretches):
    decisions = story(*stretches)
    for decision, decided_ns in decisions:
        assert 0 <= decided_ns - decision.t_ns <= 0.5e9 + TICK_NS
        assert (decision.reason is not None) == (decision.state == "unknown")
        assert decision.state == "active" or not (decision.gesture or decision.object)
    for (earlier, _), (later, _) in itertools.pairwise(decisions):
        assert earlier.t_ns <= later.t_ns
        before = {"found": "unknown", "grasp": "free", "release": "active", "update": "active"}
        assert earlier.state == before.get(later.kind, earlier.state)
    grasp_ids = [decision.grasp_id for decision, _ in decisions if decision.kind == "grasp"]
    assert len(grasp_ids) == len(set(grasp_ids))
