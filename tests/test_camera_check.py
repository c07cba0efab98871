import numpy as np
import pytest

from tests.support import demo_frames, noisy, read_video, write_video
from wearcam.perception.camera_check import CameraCheck
from wearcam.ticks import Frame, View


def statuses(pictures, fps=30):
    check, found = CameraCheck(112), []
    for index, picture in enumerate(pictures):
        t_ns = round(index / fps * 1e9)
        check.picture(t_ns, View("ok", Frame(t_ns, round(1e9 / fps), lambda _, picture=picture: picture)))
        found.append(check.status)
    return found


@pytest.mark.parametrize(("level", "sigma"), [(0, 0), (3, 2), (16, 5), (30, 12)])
def test_sensor_noise_is_dark_after_half_a_second(level, sigma):
    found = statuses(
        demo_frames("left")[:5] + noisy(np.full((120, 160, 3), level), sigma, 60) + demo_frames("left")[:1]
    )
    assert found == ["ok"] * 20 + ["dark"] * 45 + ["ok"]


def test_a_dim_picture_is_not_dark():
    assert set(statuses(noisy(demo_frames("left")[0] * 0.05, 1.5, 40))) == {"ok"}


def test_the_same_pixels_for_a_second_are_frozen():
    moving = demo_frames("left")[:10]
    assert statuses(moving + moving[-1:] * 40 + moving[:1]) == ["ok"] * 39 + ["frozen"] * 11 + ["ok"]


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_a_still_scene_is_not_frozen_even_through_a_codec(tmp_path, codec):
    video = write_video(tmp_path / "a.mp4", noisy(demo_frames("left")[0], 1.5, 90), codec=codec)
    assert set(statuses(read_video(video))) == {"ok"}


def test_frames_that_cannot_be_decoded_are_a_loss():
    assert statuses([None] * 20)[-1] == "lost"


def test_a_lens_shaded_by_a_held_object_is_not_dark(data):
    videos = sorted(data.glob("state/hannes-palm/*/right.mp4"))
    assert {status for video in videos for status in statuses(read_video(video), fps=19)} == {"ok"}
