import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import MS
from wearcam.capture.clock import DeviceClock
from wearcam.capture.pairing import Lane, Pairer
from wearcam.ticks import Frame


def camera(fps, start_ms=0.0, end_ms=3000, jitter_ms=0.0, seed=0):
    times_ms = np.arange(start_ms, end_ms, 1000 / fps)
    times_ms += np.random.default_rng(seed).uniform(0, jitter_ms, len(times_ms))
    return [Frame(round(t_ms * MS), round(1e9 / fps), None) for t_ms in times_ms]


def play(cameras, delays_ms=None, busy_ms=0, patience_ms=None):
    """Delivers frames on a made-up clock. Gives (tick time, views, when it was taken), and the lanes."""
    delays_ms = delays_ms or dict.fromkeys(cameras, 0)
    lanes = {role: Lane((patience_ms or delays_ms[role]) * MS) for role in cameras}
    pairer, ticks, free_at_ms = Pairer(lanes, 30), [], 0
    waiting = {role: list(frames) for role, frames in cameras.items()}
    for now_ms in range(2900):
        for role, frames in waiting.items():
            while frames and frames[0].capture_ns <= (now_ms - delays_ms[role]) * MS:
                pairer.add(role, frames.pop(0))
        if now_ms >= free_at_ms:
            pairer.catch_up(now_ms * MS)
            t_ns = pairer.next_tick_ns()
            if t_ns is not None and t_ns <= min(pairer.complete_until_ns(now_ms * MS), now_ms * MS):
                ticks.append((t_ns, pairer.take(t_ns), now_ms * MS))
                free_at_ms = now_ms + busy_ms
    return ticks, lanes


def test_cameras_of_different_rate_and_delay_are_paired_by_capture_time():
    cameras = {"left": camera(30, 5), "right": camera(10, 12), "head": camera(60)}
    ticks, lanes = play(cameras, {"left": 210, "right": 5, "head": 40})
    assert len(ticks) == pytest.approx(30 * 2.65, abs=4)
    for t_ns, views, taken_ns in ticks:
        assert all(abs(view.frame.capture_ns - t_ns) <= view.frame.period_ns / 2 + 1 for view in views.values())
        assert taken_ns - t_ns <= (210 + 34) * MS
    assert not any(lane.drops for lane in lanes.values())


@given(st.lists(st.tuples(st.sampled_from([10, 19, 29.97, 30, 60]), st.integers(0, 33)), min_size=2, max_size=2))
def test_pairing_does_not_depend_on_when_frames_arrive(rigs):
    cameras = {role: camera(*rig, 1000, 2) for role, rig in zip(("left", "head"), rigs, strict=True)}
    first, second = (
        [(t_ns, views) for t_ns, views, _ in play(cameras, delays_ms, patience_ms=150)[0] if t_ns < 800 * MS]
        for delays_ms in ({"left": 0, "head": 0}, {"left": 0, "head": 30})
    )
    # Only the first tick may come before a camera has shown its rate.
    assert first[1:] == second[1:]


def test_a_stalled_camera_is_waited_for_one_frame_and_then_lost():
    ticks, _ = play({"left": camera(30, end_ms=1000), "head": camera(30)})
    assert max(taken_ns - t_ns for t_ns, _, taken_ns in ticks) <= 35 * MS
    assert all(views["left"].frame is None for t_ns, views, _ in ticks if t_ns > 1100 * MS)
    assert {views["left"].status for t_ns, views, _ in ticks if t_ns < 1400 * MS} == {"ok"}
    assert {views["left"].status for t_ns, views, _ in ticks if t_ns > 1500 * MS} == {"lost"}


def test_ticks_go_on_with_every_camera_gone():
    ticks, _ = play({"head": camera(30, end_ms=500)})
    assert ticks[-1][0] > 2500 * MS
    assert ticks[-1][1]["head"].status == "lost"


def test_the_newest_frame_wins_when_the_daemon_is_behind():
    ticks, lanes = play({"left": camera(30), "head": camera(30, 10)}, busy_ms=100)
    assert max(taken_ns - t_ns for t_ns, _, taken_ns in ticks[8:]) < 70 * MS
    assert lanes["head"].drops == pytest.approx(2.9 * 30 - len(ticks), abs=6)


def test_the_queue_is_bounded_and_counts_what_it_drops():
    pairer = Pairer({"head": (lane := Lane(math.inf))}, 30)
    for frame in camera(30, end_ms=100_000):
        pairer.add("head", frame)
    assert len(lane.queued) < 100
    assert len(lane.queued) + lane.drops == 3000


def test_frames_that_arrive_in_a_burst_keep_their_spacing():
    clock = DeviceClock(40 * MS)
    arrivals_ms = [1000, 1040, 1200, 1200, 1200, 1200]
    captures_ns = [clock.capture_ns(index * 40 * MS, t_ms * MS) for index, t_ms in enumerate(arrivals_ms)]
    assert np.diff(captures_ns) == pytest.approx(40 * MS, rel=0.01)


@pytest.mark.parametrize("jump_s", [-3600, 3600])
def test_a_jump_in_a_devices_stamps_is_no_jump_in_capture_time(jump_s):
    clock = DeviceClock(40 * MS)
    stamps_ms = [0, 40, 80 + jump_s * 1000, 120 + jump_s * 1000]
    captures_ns = [clock.capture_ns(stamp_ms * MS, index * 40 * MS) for index, stamp_ms in enumerate(stamps_ms)]
    assert captures_ns == [0, 40 * MS, 80 * MS, 120 * MS]


def test_pictures_held_back_through_a_silence_are_not_passed_off_as_new():
    clock = DeviceClock(40 * MS)
    times_ms = [(0, 0), (40, 40), (80, 2080), (120, 2081), (2120, 2120)]
    captures_ms = [clock.capture_ns(stamp_ms * MS, arrival_ms * MS) / MS for stamp_ms, arrival_ms in times_ms]
    assert captures_ms == pytest.approx([0, 40, 80, 120, 2120], abs=1)


@pytest.mark.parametrize("period_ms", [40, 1000])
def test_stamps_that_leave_out_a_silence_are_soon_overruled(period_ms):
    clock = DeviceClock(40 * MS)
    arrivals_ms = [0, *range(1000, 1000 + 6 * period_ms, period_ms)]
    captures_ns = [clock.capture_ns(index * 40 * MS, t_ms * MS) for index, t_ms in enumerate(arrivals_ms)]
    assert captures_ns[-3:] == [t_ms * MS for t_ms in arrivals_ms[-3:]]
