"""Registration, fusion and the commands that use thermal and depth, on a simulated rig."""

import json
import shutil

import cv2
import numpy as np
import pytest
import zmq

from tests.support import WITHOUT_TORCH, mask_file, refusal, replayed, source, until, wearcam
from tools.simulator.sensors import pinhole
from wearcam.bus.control import request
from wearcam.bus.messages import unpack
from wearcam.calibration import Calibration, read_calibration
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.learning.mask_scores import MaskTally, masked_moments
from wearcam.learning.moments import Looker
from wearcam.perception.registration import HIDDEN, OUT_OF_VIEW, SEEN, Registration
from wearcam.recording.reader import Recording

LIT, DARK = slice(0, 12), slice(12, None)
LENS = pinhole((100, 100), 0.5)
BESIDE = Calibration(head=LENS, thermal=LENS, rotation_rad=(0, 0, 0), translation_m=(0.05, 0, 0), plane_distance_m=0.5)


@pytest.fixture
def copy(thermal_rig, tmp_path):
    return shutil.copytree(thermal_rig, tmp_path / "rig")


def recalibrate(folder, **changes):
    path = folder / "calibration.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def looks(model, folder, slots=("head", "thermal", "depth")):
    """For each frame: the true mask, the one found, and the finder's complaint."""
    look, rows = Looker(model, take := open_take(Config(), folder), slots), []
    for moment, truth in masked_moments(take):
        found = look(moment)
        rows.append((truth, found.hand_map.mask(truth.shape[::-1]) if found else 0 * truth, look.finder.problem))
    return rows


def score(rows, name="hand_iou"):
    tally = MaskTally()
    for truth, found, *_ in rows:
        tally.add(truth, found)
    return tally.figures()[name]


def test_registration_shifts_by_depth_and_knows_what_is_hidden():
    nearness = np.full((100, 100), 1, np.float32)
    nearness[:, 40:60], nearness[:30, :30] = 4, 0
    places, sight = Registration(BESIDE, (100, 100)).places(nearness)
    shifts_px = places[..., 0] - np.arange(100)
    assert [shifts_px[70, 10], shifts_px[70, 50]] == pytest.approx([5, 20], abs=0.1)
    assert shifts_px[10, 10] == pytest.approx(10, abs=0.1)  # no depth there, so the plane
    assert sight[70, [10, 50, 66, 80, 98]].tolist() == [SEEN, SEEN, HIDDEN, SEEN, OUT_OF_VIEW]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotate_deg", [0, 90, 180, 270])
def test_a_turned_lens_keeps_its_centre_on_the_same_pixel(rotate_deg, mirror):
    picture = np.zeros((30, 40))
    picture[7, 11] = 1
    picture = np.rot90(picture, -rotate_deg // 90)[:, :: -1 if mirror else 1]
    lens = pinhole((40, 30), 1).model_copy(update={"centre_px": (11, 7)}).turned(rotate_deg, mirror)
    assert (lens.size_px, lens.centre_px) == (picture.shape[::-1], tuple(np.argwhere(picture)[0, ::-1]))


def test_fusion_beats_colour_in_the_light_and_carries_on_through_dark_and_shutter(model, thermal_rig):
    colour, fused = looks(model, thermal_rig, ("head",)), looks(model, thermal_rig)
    assert score(fused[LIT]) > score(colour[LIT])
    assert score(fused[DARK]) > max(score(colour[DARK]) + 0.1, 0.75)
    assert score(fused[-8:]) > 0.8
    assert score(fused[DARK], "side_accuracy") > 0.98
    assert not any(problem for *_, problem in fused)


def test_wrong_registration_is_reported_and_does_not_spoil_the_colour_result(model, copy):
    turned = np.add(read_calibration(copy / "calibration.json").rotation_rad, [0.07, 0, 0])
    recalibrate(copy, rotation_rad=turned.tolist())
    without, spoilt = looks(model, copy, ("head", "depth"))[LIT], looks(model, copy)[LIT]
    assert "does not line up" in spoilt[-1][2]
    assert score(spoilt) > score(without) - 0.02


def test_replay_refuses_thermal_that_it_cannot_register(copy):
    thermal = read_calibration(copy / "calibration.json").thermal
    recalibrate(copy, thermal=thermal.model_dump() | {"size_px": [640, 512]})
    assert "for a 640x512 thermal picture, not 320x256" in refusal("replay", copy)
    recalibrate(copy, format=2)
    assert "calibration format 2" in refusal("replay", copy)
    (copy / "calibration.json").unlink()
    assert "no calibration" in refusal("replay", copy)
    plain, alone = (
        [event | {"unix_ns": 0} for event in replayed(*each)]
        for each in ([copy, "--colour-only"], ["--head", copy / "head.mkv"])
    )
    assert plain == alone
    assert "16-bit" in refusal("replay", "--head", copy / "head.mkv", "--depth", copy / "head.mkv")


def test_run_with_no_calibration_carries_on_says_so_and_records_thermal(spawn, copy, endpoint, tmp_path):
    (copy / "calibration.json").unlink()
    daemon = spawn("run", copy, "--loop", "--endpoint", endpoint, "--record", tmp_path / "again")
    assert "wearcam calibrate" in until(lambda: request("status", endpoint, 30)["health"]["warnings"])[0]
    assert "warning: the thermal camera has no calibration" in wearcam("status", "--endpoint", endpoint).stdout
    daemon.terminate()
    daemon.wait()
    originals = [frame.decode(999) for frame in source(copy / "thermal.mkv", "thermal").frames()]
    _, stored = next(Recording(tmp_path / "again").pictures("thermal"))
    assert any(np.array_equal(stored, each) for each in originals)


def test_masks_carry_positions_and_a_recording_carries_its_calibration(spawn, thermal_rig, endpoint, tmp_path):
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.rcvtimeo, subscriber.reconnect_ivl = 30_000, 10
        subscriber.subscribe("mask")
        subscriber.connect(endpoint)
        daemon = spawn("run", thermal_rig, "--endpoint", endpoint, "--record", tmp_path / "again")
        message = until(
            lambda: (
                (each := unpack(subscriber.recv_multipart()[1]))
                and all(hand and hand["position_m"] for hand in each["hands"].values())
                and each
            )
        )
    assert daemon.wait() == 0
    truth = mask_file(thermal_rig / "masks" / f"{round(1000 * message['t_s']):08}.png")
    depth_mm = next(source(thermal_rig / "depth.mkv", "depth").frames(round(message["t_s"] * 1e9))).decode(999)
    left, right = message["hands"]["left"], message["hands"]["right"]
    assert left["position_m"][0] < 0 < right["position_m"][0]
    assert right["position_m"][2] == pytest.approx(np.median(depth_mm[truth == 2]) / 1000, abs=0.08)
    assert right["area"] == pytest.approx((truth == 2).mean(), rel=0.2)
    assert replayed(tmp_path / "again")


def test_segment_takes_recordings_and_videos(thermal_rig, tmp_path):
    wearcam("segment", thermal_rig, thermal_rig / "head.mkv", "--out", tmp_path)
    for folder, name in (("rig", "00003500.png"), ("head", "00000500.png")):
        assert len(list((tmp_path / folder).iterdir())) == 40
        assert score([(mask_file(thermal_rig / "masks" / name), mask_file(tmp_path / folder / name))]) > 0.75


def test_autolabel_needs_no_one_and_replaces_no_one_s_masks(thermal_rig, tmp_path):
    assert "did not write" in refusal("autolabel", thermal_rig)
    wearcam("autolabel", thermal_rig, "--out", tmp_path / "auto")
    pairs = [
        (mask_file(thermal_rig / "masks" / path.name), mask_file(path)) for path in (tmp_path / "auto").glob("*.png")
    ]
    assert 33 <= len(pairs) < 40  # none while the shutter is closed
    assert min(score(pairs, "mean_iou"), score(pairs, "side_accuracy")) > 0.92


def test_autolabel_follows_real_hands_in_8_bit_thermal_alone(data, tmp_path):
    shutil.copytree(data / "devices/thermohands-clip/frames", tmp_path / "thermal")
    wearcam("autolabel", tmp_path)
    paths = list((tmp_path / "masks").glob("*.png"))
    assert len(paths) == 32
    for mask in map(mask_file, paths):
        for value, columns in ((1, slice(60, 160)), (2, slice(180, 280))):
            assert 1200 < (mask == value).sum() == (mask[100:200, columns] == value).sum() < 3500


def test_a_box_drawn_on_the_label_page_restarts_the_tracker(spawn, open_page, copy):
    truth = mask_file(copy / "masks/00000000.png")
    shutil.rmtree(copy / "masks")
    wearcam("autolabel", copy)
    page = open_page(spawn("label", copy).stdout.readline().strip())
    page.wait_for_selector("body[data-guessed]")
    for key in ("Home", "ArrowUp"):
        page.keyboard.press(key)
    page.wait_for_selector('#views[data-shown="0"]')
    # Around the right hand, with the left one chosen.
    shown, (left, top, width, height) = (
        page.locator("img[data-masked]").bounding_box(),
        cv2.boundingRect((truth == 2).view(np.uint8)),
    )
    scale = min(shown["width"] / 480, shown["height"] / 272)
    for (x, y), press in (
        ((left - 4, top - 4), page.mouse.down),
        ((left + width + 4, top + height + 4), page.mouse.up),
    ):
        page.mouse.move(
            shown["x"] + shown["width"] / 2 + (x - 240) * scale, shown["y"] + shown["height"] / 2 + (y - 136) * scale
        )
        press()
    until(lambda: json.loads((copy / "masks/autolabel.json").read_text())["drawn"])
    until(
        lambda: (
            "flagged" in page.inner_text("#masks")
            and (mask_file(copy / "masks/00000000.png")[truth == 2] == 1).mean() > 0.5
        )
    )


def test_training_on_masks_says_that_it_needs_pytorch(copy, tmp_path):
    (copy / "labels.csv").unlink()
    assert "needs PyTorch" in refusal("train", copy, "--out", tmp_path / "model", program=WITHOUT_TORCH)
