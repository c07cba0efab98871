import os
import signal

import pytest

import wearcam
from tests import support
from tests.support import demo_frames, jpeg, noisy, refusal, wait_for
from wearcam.bus.control import request
from wearcam.cli.teach import _large
from wearcam.errors import WearcamError
from wearcam.learning.routine import Thing, advice, labels_of, plan
from wearcam.recording.episodes import Episode
from wearcam.recording.labels import Label

QUICK = ["--rounds", 2, "--seconds", 1.3, "--countdown", 0.3]
POSES = {"EMPTY": slice(0, 60), "bottle": slice(105, 145), "cloth": slice(260, 300)}


def act(camera, pose):
    camera.jpegs = [jpeg(noisy(picture, 1, 1)[0]) for picture in demo_frames("right")[POSES[pose]][::4]]


def teach(spawn, camera, thing, *options):
    """Plays a wearer who does as each prompt says."""
    act(camera, "EMPTY")
    process, lines = spawn("teach", thing, *QUICK, *options), []
    for line in process.stdout:
        lines.append(line)
        if line.startswith("step"):
            act(camera, "EMPTY" if "EMPTY" in line else thing.partition(":")[0])
    assert process.wait() == 0, process.stderr.read()
    return "".join(lines)


def model_in_use():
    return request("status", timeout_s=30)["health"]["model"]


def test_teaching_switches_the_running_daemon_adds_up_survives_a_restart_and_can_be_undone(spawn, camera_server):
    daemon = spawn("run", "--right", camera_server.url)
    run_id = request("status", timeout_s=30)["run_id"]
    assert "state, frame by frame, on footage that was kept back" in teach(spawn, camera_server, "bottle:2")
    first = model_in_use()
    assert "Fitting to 2 teaching recordings" in teach(spawn, camera_server, "cloth")
    second = model_in_use()
    assert "default" != first != second
    with wearcam.subscribe() as events:
        for thing in ("bottle", "cloth"):
            act(camera_server, "EMPTY")
            wait_for(events, hand="right", state="free")
            act(camera_server, thing)
            wait_for(events, hand="right", object=thing, run_id=run_id)
    daemon.terminate()
    daemon.wait()
    spawn("run", "--right", camera_server.url)
    assert model_in_use() == second
    for expected in (first, "default"):
        support.wearcam("teach", "--undo")
        assert model_in_use() == expected
    assert "none before it" in refusal("teach", "--undo")


def test_with_no_daemon_it_opens_the_camera_and_the_next_run_uses_the_model(spawn, camera_server):
    assert "wearcam run will use" in teach(spawn, camera_server, "bottle", "--right", camera_server.url)
    spawn("run", "--right", camera_server.url)
    assert model_in_use().startswith("taught-")


def test_an_interruption_leaves_no_labels_and_no_model(spawn, camera_server, home):
    process = spawn("teach", "cup", "--right", camera_server.url, is_fresh=True)
    assert process.stdout.readline().startswith("step 1 of 6")
    process.send_signal(signal.SIGINT)
    assert (process.wait(), "the model is unchanged" in process.stderr.read()) == (2, True)
    assert not list(home.rglob("labels.csv"))
    assert "nothing has been taught" in refusal("teach", "--refit")


def test_steps_alternate_and_their_labels_leave_out_reaction_time():
    steps = plan([Thing.parse("cup: 11")], ["left", "right"], rounds=2)
    assert [step.headline for step in steps] == ["EMPTY", "LEFT HAND", "RIGHT HAND"] * 2
    assert labels_of(steps, [Episode(0, 4), Episode(6, 10), Episode(12, None)], ["left", "right"]) == [
        Label("left", 1, 3.7, "free"),
        Label("left", 7, 9.7, "active", "medium-wrap", "cup"),
        Label("right", 1, 3.7, "free"),
        Label("right", 7, 9.7, "free"),
    ]


@pytest.mark.parametrize("text", ["", ":tripod", "cup:13", "cup\x1b[2J"])
def test_bad_object_names_are_refused(text):
    with pytest.raises(WearcamError):
        Thing.parse(text)


def test_advice_names_what_was_confused():
    state = {"free": {"free": 5, "active": 5}, "active": {"active": 10}}
    lines = advice({"state": state, "object": {"cup": {"cup": 1, "mug": 3, "pen": 1}, "pen": {"pen": 4}}})
    assert [line.partition(".")[0] for line in lines] == [
        "Empty hands are taken for holding",
        "The object cup is taken for mug",
    ]


def test_large_prompts_fit_the_terminal(monkeypatch):
    monkeypatch.setitem(os.environ, "COLUMNS", "60")
    lines = _large("RIGHT HAND")
    assert len(lines) == 6
    assert all(len(line) <= 60 and "█" in line for line in lines[1:-1])
