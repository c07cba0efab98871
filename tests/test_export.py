import csv
import json
import shutil

import av
import numpy as np
import pyarrow.parquet
import pympi
import pytest

from tests.support import DEMO, demo_frames, read_video, refusal, replayed, wearcam, write_video
from tools.uneven_recording import HOLDS, frame_number, write_uneven_recording


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write_uneven_recording(tmp_path_factory.mktemp("export") / "kitchen 1.2")


def export(kind, out, *recordings, status=0):
    return wearcam("export", *recordings, "--format", kind, "--out", out, status=status)


def test_events_as_csv_with_names_as_text_and_nothing_replaced(recording, tmp_path):
    export("csv", tmp_path, recording)
    rows = list(csv.DictReader((tmp_path / "kitchen 1.2.csv").read_text("utf-8-sig").splitlines()))
    assert [row["object"] for row in rows if row["kind"] == "grasp"] == ["<script>alert(1)</script>", "'=1+1", "../x"]
    assert "exists" in export("csv", tmp_path, recording, status=2).stderr


def test_a_clip_for_each_grasp_inside_its_folder(recording, tmp_path):
    export("clips", tmp_path / "out", recording)
    clips = sorted(tmp_path.rglob("*.mp4"))
    assert [str(path.relative_to(tmp_path / "out/kitchen 1.2")) for path in clips] == [
        "left-0001-script-alert-1-script.mp4",
        "right-0001-1-1.mp4",
        "right-0002-x.mp4",
    ]
    assert len(read_video(clips[0])) == pytest.approx(30 * (HOLDS[0][2] - HOLDS[0][1] + 1), abs=1)


def test_an_independent_reader_opens_the_elan_file(recording, tmp_path):
    export("elan", tmp_path, recording)
    tiers = pympi.Elan.Eaf(str(tmp_path / "kitchen 1.2.eaf"))
    assert tiers.get_annotation_data_for_tier("left object") == [(1000, 2000, "<script>alert(1)</script>")]
    assert [text for *_, text in tiers.get_annotation_data_for_tier("left state")] == ["free", "active", "free"]
    assert (tmp_path / tiers.media_descriptors[0]["RELATIVE_MEDIA_URL"]).exists()


def test_the_annotated_video_shows_each_hands_state(recording, tmp_path):
    export("video", tmp_path, recording)
    pictures = read_video(tmp_path / "kitchen 1.2.mp4")
    is_orange = [
        [picture[-3, x, 2] > picture[-3, x, 0] for x in (2, -2)]
        for picture in (pictures[10], pictures[35], pictures[200])
    ]
    assert is_orange == [[False, False], [True, False], [False, True]]


def test_exports_carry_no_sound_or_gps(data, tmp_path):
    original = next(
        path for path in sorted(data.glob("devices/gopro*/*.[mM][pP]4")) if len(av.open(str(path)).streams) > 2
    )
    (tmp_path / "rec").mkdir()
    shutil.copy(original, tmp_path / "rec/head.mp4")
    export("video", tmp_path, tmp_path / "rec")
    with av.open(str(tmp_path / "rec.mp4")) as video:
        assert [stream.type for stream in video.streams] == ["video"]
        assert not {"location", "creation_time", "firmware"} & video.metadata.keys()


def test_lerobot_frames_and_states_sit_on_one_grid(recording, tmp_path):
    export("lerobot", tmp_path / "set", recording)
    info = json.loads((tmp_path / "set/meta/info.json").read_text())
    rows = pyarrow.parquet.read_table(tmp_path / "set/data/chunk-000/file-000.parquet").to_pydict()
    assert (info["fps"], info["total_episodes"], "action" in info["features"]) == (30, 2, False)
    assert rows["timestamp"] == pytest.approx(np.array(rows["frame_index"]) / 30)
    times_s = np.array(rows["recording_time_s"])
    shown = np.array(
        [
            frame_number(each)
            for each in read_video(tmp_path / "set/videos/observation.images.head/chunk-000/file-000.mp4")
        ]
    )
    assert np.abs(shown / 29.97 - times_s).max() < 0.06
    assert np.abs(shown / 29.97 - np.array(rows["capture_time_s"])[:, 0]).max() < 0.005
    assert [state[0] for state in rows["observation.state"]] == [float(0.999 < t_s < 1.999) for t_s in times_s]
    assert np.array(rows["observation.imu"])[:, 0] == pytest.approx(times_s, abs=0.01)
    assert "not empty" in refusal("export", recording, "--format", "lerobot", "--out", tmp_path / "set")


@pytest.mark.parametrize("fps", [15, 60])
def test_a_recording_is_exported_at_its_own_rate(tmp_path, fps):
    export("lerobot", tmp_path / "set", write_uneven_recording(tmp_path / "rec", [(1, "start"), (2, "end")], fps))
    assert json.loads((tmp_path / "set/meta/info.json").read_text())["fps"] == fps
    assert len(read_video(tmp_path / "set/videos/observation.images.head/chunk-000/file-000.mp4")) == fps


def test_marked_episodes_win_and_a_bad_recording_costs_only_itself(recording, tmp_path):
    marked = write_uneven_recording(tmp_path / "marked", marks=[(1, "start"), (2, "discard"), (3, "start"), (4, "end")])
    assert "absent" in export("lerobot", tmp_path / "set", tmp_path / "absent", marked, recording, status=2).stderr
    episodes = pyarrow.parquet.read_table(tmp_path / "set/meta/episodes/chunk-000/file-000.parquet").to_pydict()
    assert (episodes["length"][0], episodes["tasks"], episodes["data/file_index"]) == (
        30,
        [["pour"], ["hand use"], ["hand use"]],
        [0, 1, 1],
    )


def test_hand_positions_are_exported_where_there_is_depth(thermal_rig, tmp_path):
    export("lerobot", tmp_path, thermal_rig)
    rows = pyarrow.parquet.read_table(tmp_path / "data/chunk-000/file-000.parquet").to_pydict()
    distances_m = np.array(rows["observation.hand_position"])[:, 2::3][
        np.array(rows["hand_position_valid"])[:, 2::3] > 0
    ]
    assert 0.3 < np.median(distances_m) < 0.8


def test_replay_takes_many_recordings_and_goes_on_past_a_bad_one(tmp_path):
    for name, role in (("a", "left"), ("b", "right")):
        (tmp_path / name).mkdir()
        write_video(tmp_path / name / f"{role}.mp4", demo_frames(role)[:45])
    result = wearcam("replay", "--json", tmp_path / "a", DEMO / "absent", tmp_path / "b", status=2)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [event for event in events if event.pop("recording").endswith("b")] == replayed(tmp_path / "b")
    assert "absent" in result.stderr
