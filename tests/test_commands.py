import json
import os
import shutil

import cv2
import numpy as np
import pytest

from tests.support import DEMO, TEN_HZ, demo_frames, noisy, refusal, replayed, wearcam, write_video
from wearcam import __version__
from wearcam.cli import main


def states(events, hand):
    return [event["reason"] or event["state"] for event in events if event["hand"] == hand]


@pytest.mark.parametrize("command", main.commands)
def test_help_gives_examples(command):
    assert f"wearcam {command}" in wearcam(command, "--help").stdout.partition("Examples:")[2]


def test_version():
    assert __version__ in wearcam("--version").stdout


def test_replay_prints_the_same_bytes_every_time():
    first = wearcam("replay", DEMO, "--json").stdout
    second = wearcam("replay", DEMO, "--json", env=os.environ | {"PYTHONHASHSEED": "7"}).stdout
    assert first == second
    events = [json.loads(line) for line in first.splitlines()]
    assert {"found", "grasp", "release", "lost"} == {event["kind"] for event in events}
    assert all(0 <= event["decided_s"] - event["t_s"] <= 0.5 + 1 / 30 + 1e-5 for event in events)
    assert not any(event["gesture"] or event["object"] for event in events)


@pytest.mark.parametrize(("role", "hands"), [("left", ["left"]), ("right", ["right"]), ("head", ["left", "right"])])
def test_any_one_camera_is_enough(role, hands):
    events = replayed(f"--{role}", DEMO / f"{role}.mp4", TEN_HZ)
    for hand in ("left", "right"):
        assert (
            {"free", "active"} <= set(states(events, hand))
            if hand in hands
            else states(events, hand) == ["not_seen", "stopped"]
        )


def test_a_camera_that_is_dark_from_the_start_never_gives_a_state(tmp_path):
    video = write_video(tmp_path / "a.mp4", noisy(np.full((120, 160, 3), 8), 4, 45))
    assert states(replayed("--right", video), "right") == ["dark", "stopped"]


def test_a_frozen_camera_makes_its_hand_unknown(tmp_path):
    pictures = demo_frames("right")[:30] + demo_frames("right")[30:31] * 45
    video = write_video(tmp_path / "a.mkv", pictures, options={"qp": "0"})
    assert states(replayed("--right", video), "right")[-2:] == ["frozen", "stopped"]


def test_the_head_camera_stands_in_for_a_wrist_camera_that_ends(tmp_path):
    short = write_video(tmp_path / "a.mp4", demo_frames("right")[:15])
    assert states(replayed("--right", short, "--left", DEMO / "left.mp4", TEN_HZ), "right") == [
        "free",
        "lost",
        "stopped",
    ]
    assert "active" in states(replayed("--right", short, "--head", DEMO / "head.mp4", TEN_HZ), "right")


def test_a_file_that_is_cut_short_is_reported_and_costs_only_itself(tmp_path):
    video = write_video(tmp_path / "a.mp4", demo_frames("right"), container_options={"movflags": "faststart"})
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 3])
    result = wearcam("replay", DEMO, "--right", video, "--json", TEN_HZ)
    assert "cut short" in result.stderr
    assert states(map(json.loads, result.stdout.splitlines()), "left") == states(replayed(DEMO, TEN_HZ), "left")


def test_a_config_from_windows_turns_a_camera_and_finds_its_file(tmp_path):
    pictures = demo_frames("right")[:150]
    for name, turns in (("upright", 0), ("turned", 2)):
        (tmp_path / name).mkdir()
        for index, picture in enumerate(pictures):
            cv2.imwrite(str(tmp_path / name / f"{index}.bmp"), np.rot90(picture, turns))
    (tmp_path / "rig.toml").write_bytes(b'\xef\xbb\xbf[cameras.right]\r\nsource = "turned"\r\nrotate_deg = 180\r\n')
    turned, upright = replayed("--config", tmp_path / "rig.toml"), replayed("--right", tmp_path / "upright")
    assert [(event["t_s"], event["confidence"]) for event in turned] == [
        (event["t_s"], event["confidence"]) for event in upright
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[cameras.left]\nfsp = 30", "cameras.left: unknown key 'fsp'; did you mean fps?"),
        ("[cameras.chest]", "the keys are left, right, head"),
        ("[cameras.left]\nrotate_deg = 45", "cameras.left.rotate_deg: Input should be 0, 90, 180 or 270"),
        ('align = "no"', "align: Input should be a valid boolean"),
        ("max_lag_s = nan", "max_lag_s"),
        ("model = ", "not valid TOML"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, text, cause):
    (tmp_path / "rig.toml").write_text(text)
    assert cause in refusal("run", DEMO, "--config", tmp_path / "rig.toml")


@pytest.mark.parametrize("command", ["run", "replay"])
def test_bad_sources_are_refused(tmp_path, command):
    (tmp_path / "text.mp4").write_text("not a video")
    assert "no camera" in refusal(command)
    assert "no such file" in refusal(command, "--left", tmp_path / "absent.mp4")
    assert "cannot be read as video" in refusal(command, "--left", tmp_path / "text.mp4")
    assert "no pictures here" in refusal(command, "--left", tmp_path)
    assert "named left, right or head" in refusal(command, tmp_path)
    assert "a recording is a folder" in refusal(command, DEMO / "head.mp4")


def test_a_live_source_cannot_be_replayed(camera_server):
    assert "use wearcam run" in refusal("replay", "--head", camera_server.url)


def test_evaluate_follows_the_labels(tmp_path):
    report = json.loads(wearcam("evaluate", DEMO, "--json", TEN_HZ).stdout)
    assert report["balanced_accuracy"] > 0.85
    swapped = shutil.copytree(DEMO, tmp_path / "swapped")
    rows = [line.split(",")[:4] for line in (DEMO / "labels.csv").read_text().splitlines()]
    opposite = {"free": "active", "active": "free", "state": "state"}
    (swapped / "labels.csv").write_text("\n".join(",".join([*row[:3], opposite[row[3]]]) for row in rows))
    assert f"{1 - report['accuracy']:.3f}" in wearcam("evaluate", swapped, TEN_HZ).stdout
    (swapped / "labels.csv").unlink()
    assert "labels.csv: No such file" in refusal("evaluate", swapped)


def test_segment_writes_sided_masks_at_each_pictures_size(tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), cv2.resize(demo_frames("head")[0], (801, 450)))
    wearcam("segment", tmp_path / "a.jpg", "--out", tmp_path / "masks")
    mask = cv2.imread(str(tmp_path / "masks/a.png"), cv2.IMREAD_UNCHANGED)
    assert mask.shape == (450, 801)
    assert np.nonzero(mask == 1)[1].mean() < 400 < np.nonzero(mask == 2)[1].mean()


def test_segment_overwrites_nothing_unasked(tmp_path):
    for name in ("a.png", "a.jpg"):
        cv2.imwrite(str(tmp_path / name), demo_frames("head")[0])
    original = (tmp_path / "a.png").read_bytes()
    assert "would be overwritten" in refusal("segment", tmp_path / "a.png", "--out", tmp_path, "--force")
    assert "add --force" in refusal("segment", tmp_path / "a.jpg", "--out", tmp_path)
    assert "would both give" in refusal("segment", tmp_path, "--out", tmp_path / "masks")
    assert "No such file" in refusal("segment", tmp_path / "b.jpg", "--out", tmp_path / "masks")
    assert (tmp_path / "a.png").read_bytes() == original
    assert not (tmp_path / "masks").exists()
