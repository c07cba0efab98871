import cv2
import numpy as np
import pytest

from tests.support import needs_renderer, read_video, simulate
from tools.simulator.geometry import moved
from tools.simulator.grasps import close_on
from tools.simulator.hand import hand_rig
from tools.simulator.objects import KINDS, random_thing
from wearcam.recording.labels import read_labels, states_at

pytestmark = needs_renderer


@pytest.mark.parametrize("kind", KINDS)
def test_a_grasp_touches_its_object(kind):
    rng = np.random.default_rng(0)
    thing = random_thing(rng, kind)
    grasp = close_on(thing, rng)
    vertices = hand_rig().posed(grasp.closed, np.eye(4), 0).vertices
    distances_m = thing.distance_m(moved(np.linalg.inv(grasp.thing_in_hand), vertices))
    assert distances_m.min() < 0.004
    assert (distances_m < -0.008).mean() < 0.03


def test_a_recording_has_three_views_whole_labels_and_masks_and_its_seed_repeats_it(tmp_path):
    for name in ("first", "second"):
        simulate(tmp_path / name, "--seed=3", "--seconds=6", "--fps=3", "--reference-mount", "--masks")
    folder = tmp_path / "first"
    assert [len(read_video(folder / f"{view}.mp4")) for view in ("left", "right", "head")] == [18] * 3
    for name in ("labels.csv", "masks/00005000.png"):
        assert (folder / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    assert set(states_at(read_labels(folder / "labels.csv"), "right", np.arange(0, 6, 0.01))) == {0, 1}
    masks = np.array([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in (folder / "masks").iterdir()])
    assert np.nonzero(masks == 1)[2].mean() < np.nonzero(masks == 2)[2].mean()
