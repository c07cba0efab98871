"""What the daemon says when it cannot tell, and when nothing moves."""

from functools import partial

import av
import numpy as np
import pytest

from tests.support import MS, demo_frames, noisy, replayed
from wearcam.bus.messages import Event
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.perception.doubts import Doubts
from wearcam.perception.model import Sight
from wearcam.perception.runtime import Net
from wearcam.pipeline import CoreSettings, Pipeline
from wearcam.ticks import Frame, Tick, View


def played(model, views, times_ms=None, **settings):
    """The events and the last warnings for pictures by role, by default at 10 Hz."""
    pipeline, events = Pipeline(model, views, "test", CoreSettings(**settings)), []
    for index, pictures in enumerate(zip(*views.values(), strict=True)):
        t_ns = MS * (times_ms[index] if times_ms else 100 * index)
        frames = [
            View("ok", Frame(t_ns, 100 * MS, partial(Decoder(CameraSettings()).from_array, each))) for each in pictures
        ]
        messages = pipeline.step(Tick(t_ns, t_ns, 100 * MS, dict(zip(views, frames, strict=True))))
        events += [message for message in messages if isinstance(message, Event)]
    warnings = pipeline.warnings
    pipeline.finish()
    return events, warnings


def test_wrist_cameras_on_the_wrong_hands_are_noticed(model):
    left, right = (demo_frames(role)[:240:3] for role in ("left", "right"))
    assert played(model, {"left": left, "right": right})[1] == []
    assert ["swap the wrist cameras" in text for text in played(model, {"left": right, "right": left})[1]] == [
        True,
        True,
    ]


def test_cameras_that_show_no_hand_give_no_state_and_a_warning(model):
    above_the_hands = [np.ascontiguousarray(picture[:70, 200:330]) for picture in demo_frames("head")[:240:3]]
    events, warnings = played(model, dict.fromkeys(("right", "head"), above_the_hands))
    assert {event.reason for event in events} == {"not_seen"}
    assert "aim it at the fingers" in warnings[0]


@pytest.mark.parametrize("source", ["testsrc2", "mandelbrot", "smptebars"])
def test_test_patterns_give_no_state(model, source):
    with av.open(f"{source}=size=320x240:rate=10", format="lavfi") as video:
        pictures = [
            noisy(frame.to_ndarray(format="bgr24"), 2, index % 2 + 1)[-1]
            for index, frame in zip(range(20), video.decode(), strict=False)
        ]
    assert {event.state for event in played(model, dict.fromkeys(("left", "right", "head"), pictures))[0]} == {
        "unknown"
    }


def test_a_doubtful_wrist_view_counts_only_while_the_camera_is_known_to_be_aimed_at_a_hand():
    doubts = Doubts("left", Sight(hand_logit=-3, sure_hand_logit=4, mirrored_logit=0, min_sureness=0))

    def shows_hand_after(logit, seconds):
        for _ in range(round(10 * seconds)):
            doubts.note_wrist_view(np.array([logit, -1]), 0.1)
        return doubts.wrist_shows_hand

    steps = [(-1, 3), (5, 0.1), (-1, 60), (-4, 0.5), (-1, 0.1), (-4, 8), (-1, 3)]
    assert [shows_hand_after(*step) for step in steps] == [False, True, True, False, True, False, False]


@pytest.mark.parametrize("name", ["karma.mp4", "max-heromode.mp4"])
def test_real_video_with_no_hand_gives_no_state(data, name):
    options = [f"--{role}={data}/devices/gopro/{name}" for role in ("left", "right", "head")]
    assert {event["state"] for event in replayed(*options)} == {"unknown"}


def test_lasting_doubt_withholds_the_answer_and_suggests_teaching():
    doubts = Doubts("left", Sight(hand_logit=0, sure_hand_logit=0, mirrored_logit=0, min_sureness=0.5))

    def unsure_after(sureness, seconds):
        for _ in range(round(10 * seconds)):
            doubts.note_answer(sureness, 0.1)
        return doubts.is_unsure

    assert [unsure_after(0.9, 3), unsure_after(0.1, 0.4), unsure_after(0.1, 8)] == [False, False, True]
    assert "wearcam teach" in doubts.warnings[0]
    assert not unsure_after(0.9, 3)
    assert not doubts.warnings


def test_at_rest_the_nets_are_spared_and_no_grasp_is_missed(model, monkeypatch):
    pictures, calls, run = demo_frames("left")[:210:3], [], Net.__call__
    pictures = noisy(pictures[0], 2, 60) + pictures
    monkeypatch.setattr(Net, "__call__", lambda *arguments: calls.append(1) or run(*arguments))
    resting = played(model, {"left": pictures})[0]
    assert len(calls) < len(pictures) - 40
    working = played(model, {"left": pictures}, rest=False)[0]
    assert [(event.kind, event.t_s) for event in resting] == [(event.kind, event.t_s) for event in working]
    assert "grasp" in [event.kind for event in resting]


def test_no_state_spans_time_that_nothing_watched(model):
    times_ms = [*range(0, 1000, 100), *range(5000, 6000, 100)]
    events = played(model, {"left": demo_frames("left")[:20]}, times_ms)[0]
    assert [(event.kind, event.t_s) for event in events if event.hand == "left"] == [
        ("found", 0),
        ("lost", 1),
        ("found", 5),
    ]
