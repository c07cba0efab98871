import shutil
from xml.etree import ElementTree

import cv2
import numpy as np

from tests.support import refusal, wearcam
from tools.accuracy.thermal import registration_errors_px
from tools.simulator.target import write_target_recording
from wearcam.calibration import mismatch, read_calibration
from wearcam.learning.box_tracker import BoxTracker
from wearcam.rig.target import find_dots


def test_a_recording_of_the_target_gives_the_true_calibration_and_keeps_the_old_one(tmp_path):
    truth = write_target_recording(folder := tmp_path / "target", seed=1)
    (folder / "calibration.json").write_text("the old one")
    assert "Reprojection error" in wearcam("calibrate", folder).stdout
    found = read_calibration(folder / "calibration.json")
    assert np.percentile(registration_errors_px(found, truth), 95) < 1.5
    assert abs(found.thermal_delay_ms - truth.thermal_delay_ms) < 10
    assert (folder / "calibration-before-1.json").read_text() == "the old one"
    assert cv2.imread(str(folder / "calibration-overlay.jpg")).shape == (360, 640, 3)
    other = found.model_copy(update={"thermal_serial": "1"})
    assert "thermal camera 1, not 2" in mismatch(other, np.zeros((256, 320)), "2", None)
    assert "shaped like 640x360, not 640x480" in mismatch(other, np.zeros((256, 320)), "1", np.zeros((480, 640)))
    shutil.rmtree(folder)


def test_too_few_views_are_named(tmp_path):
    write_target_recording(tmp_path / "target", seed=1, pose_count=2)
    missing = refusal("calibrate", tmp_path / "target").partition("ways:")[2]
    assert "bottom right" in missing
    assert "top left" not in missing
    assert not (tmp_path / "target/calibration.json").exists()


def test_the_printed_target_is_the_one_that_is_looked_for(tmp_path):
    wearcam("calibrate", "--target", tmp_path / "target.svg")
    sheet = np.full((297, 210, 3), 255, np.uint8)
    for dot in ElementTree.parse(tmp_path / "target.svg").getroot():
        x, y, radius = (round(float(dot.get(key))) for key in ("cx", "cy", "r"))
        cv2.circle(sheet, (x, y), radius, (0, 0, 0), -1)
    assert len(find_dots(sheet)) == len(find_dots(255 - sheet)) == 21


def squares(left_x, right_x):
    sides = np.zeros((120, 240), np.uint8)
    sides[60:100, left_x : left_x + 30], sides[60:100, right_x : right_x + 30] = 1, 2
    return sides


def test_the_tracker_leaves_out_a_warm_thing_and_flags_hands_that_meet():
    tracker, laptop = BoxTracker(), np.zeros((120, 240), bool)
    laptop[10:60, 20:200] = True
    steps = [tracker.step((sides > 0) | laptop, sides) for sides in (squares(30 + x, 170 - x) for x in range(0, 60, 5))]
    assert [step.flag for step in steps] == [None] * 11 + ["crossing"]
    assert not any(step.mask[:50].any() for step in steps)
    assert np.array_equal(steps[5].mask[60:], squares(55, 145)[60:])
