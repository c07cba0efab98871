"""Finger poses: empty hands, and grasps whose digits close until they touch the object."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tools.simulator.geometry import euler, moved, transform
from tools.simulator.hand import hand_rig
from tools.simulator.objects import Thing

_FINGER_RADIUS_M = 0.008
_PALM_DEPTH_M = 0.021
# Grasps against the palm, with the flexion that the fingers would like at their first two joints.
_PALM_GRASPS = {
    "large-diameter": (0.6, 0.7),
    "medium-wrap": (1.0, 1.3),
    "light-tool": (1.1, 1.4),
    "power-sphere": (0.6, 0.8),
    "precision-disk": (0.4, 0.8),
}
# Grasps between thumb and fingers: the same flexion, and how many fingers take part.
_PINCH_GRASPS = {
    "thumb-index-finger": (0.75, 0.6, 1),
    "thumb-2-finger": (0.75, 0.5, 2),
    "tripod": (0.65, 0.75, 2),
    "thumb-4-finger": (0.7, 0.45, 4),
    "parallel-extension": (1.0, 0.1, 4),
    "lateral-pinch": (0.8, 1.2, 1),
    "lateral-tripod": (0.7, 1.0, 2),
}
GRASPS = [*_PALM_GRASPS, *_PINCH_GRASPS, "press"]


@dataclass(frozen=True)
class Grasp:
    closed: np.ndarray
    opened: np.ndarray
    thing_in_hand: np.ndarray


def _fingers(knuckle: float | np.ndarray, middle: float | np.ndarray, spread: float) -> np.ndarray:
    pose = np.zeros((5, 4))
    pose[1:, 0] = spread * np.array([1, 0.2, -0.5, -1.2])
    pose[1:, 1], pose[1:, 2], pose[1:, 3] = knuckle, middle, 0.6 * middle
    return pose


def empty_pose(rng: np.random.Generator) -> np.ndarray:
    """Mostly a relaxed hand; also a flat one, a fist, a claw and a pointing finger."""
    styles = [(0.25, 0.4), (0.45, 0.7), (0.0, 0.05), (1.25, 1.55), (0.1, 1.0)]
    knuckle, middle = styles[rng.choice(len(styles), p=[0.4, 0.22, 0.22, 0.1, 0.06])]
    cascade = np.linspace(-1, 1, 4) * rng.uniform(0, 0.2)
    pose = _fingers(
        knuckle + cascade + rng.normal(0, 0.1) + rng.normal(0, 0.05, 4),
        np.abs(middle + cascade + rng.normal(0, 0.12) + rng.normal(0, 0.06, 4)),
        rng.uniform(-0.08, 0.2) * (knuckle < 1),
    )
    pose[0] = rng.uniform([-0.5, -0.25, 0, -0.1], [0.3, 0.35, 0.3 + knuckle / 3, 0.3 + knuckle / 2])
    if knuckle > 1 and rng.random() < 0.3:
        pose[1, 1:] = 0.15
    return pose


@cache
def _reach(digit: int) -> tuple[np.ndarray, np.ndarray]:
    """Many poses of a digit, and for each, six points along it that end at the tip."""
    rng = np.random.default_rng(digit)
    if digit == 0:
        angles = rng.uniform([-0.9, -0.4, -0.1, -0.2], [0.7, 0.9, 0.8, 0.9], (900, 4))
    else:
        angles = rng.uniform([0, -0.15, 0, 0], [0, 1.45, 1.7, 0], (300, 4))
        angles[:, 3] = 0.6 * angles[:, 2]
    joints = hand_rig().digit_frames(digit, angles)[..., :3, 3]
    middles = (joints[:, :-1] + joints[:, 1:]) / 2
    return angles, np.stack([middles, joints[:, 1:]], axis=2).reshape(-1, 6, 3)


def _against_palm(thing: Thing, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, thickness, depth = thing.grip_half_size
    gap = rng.uniform(0.01, 0.03) if thing.grasp == "precision-disk" else rng.uniform(0, 0.008)
    centre = [rng.uniform(-0.025, 0.005), -_PALM_DEPTH_M - thickness - gap, rng.uniform(-0.095, -0.075)]
    slant = rng.uniform(0.4, 0.8) if thing.grasp == "light-tool" else rng.uniform(0, 0.4)
    placement = transform(centre, euler("yx", -slant, rng.uniform(0, 0.5)))
    thumb_goal = moved(placement, np.array([-0.025, -0.6 * thickness, depth + _FINGER_RADIUS_M]))
    if thing.grasp in ("light-tool", "power-sphere", "precision-disk"):
        thumb_goal = moved(placement, np.array([-0.045, 0, 0.7 * depth]))
    return _fingers(*_PALM_GRASPS[thing.grasp], 0), placement, thumb_goal


def _pinched(thing: Thing, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    knuckle, middle, finger_count = _PINCH_GRASPS[thing.grasp]
    _, thickness, depth = thing.grip_half_size
    pose = _fingers(knuckle - 9 * thickness + rng.normal(0, 0.1), abs(middle + rng.normal(0, 0.1)), 0)
    pose[1 + finger_count :, 1:] += rng.uniform(0 if thing.grasp == "lateral-pinch" else -0.4, 0.6)
    frames = hand_rig().digit_frames(1, pose[1])
    if thing.grasp == "lateral-pinch":
        pad = transform(frames[1:3, :3, 3].mean(axis=0), euler("zx", -np.pi / 2, -rng.uniform(0.2, 0.9)))
    else:
        # The object lies flatter than the last phalanx, as it rests on the pad and not on the tip.
        pad = transform(frames[3, :3, 3], frames[2, :3, :3] @ euler("x", rng.uniform(0.2, 0.4 + middle)))
    overhang = max(depth - rng.uniform(0.012, 0.03), 0) * (rng.uniform(-0.5, 1) if thing.kind == "pen" else 1)
    centre = (0.004 * (finger_count - 1), -_FINGER_RADIUS_M - thickness, -overhang)
    placement = pad @ transform(rotation=euler("y", rng.normal(0, 0.3))) @ transform(centre)
    return pose, placement, moved(pad, np.array([0, -2 * (_FINGER_RADIUS_M + thickness), 0.004]))


def _pressing(thing: Thing, rng: np.random.Generator) -> Grasp:
    """The index finger's tip meets the top face, and the others curl clear of it."""
    pose = _fingers(rng.uniform(0.3, 1.1), rng.uniform(0.7, 1.5), 0)
    pose[0] = rng.uniform([-0.5, -0.1, 0, 0], [0.1, 0.3, 0.5, 0.5])
    pose[1, 1:] = rng.uniform([0.3, 0.2, 0.1], [0.7, 0.6, 0.3])
    tip = hand_rig().digit_frames(1, pose[1])[3, :3, 3]
    width, thickness, depth = thing.grip_half_size
    centre = rng.uniform(-0.6, 0.6) * width, -thickness - _FINGER_RADIUS_M / 2, rng.uniform(-0.7, 0.2) * depth
    return Grasp(pose, 0.6 * pose, transform(tip, euler("x", rng.uniform(0, 0.6))) @ transform(centre))


def close_on(thing: Thing, rng: np.random.Generator) -> Grasp:
    """Place the object in the hand, then give each digit the pose that touches it without entering it."""
    if thing.grasp == "press":
        return _pressing(thing, rng)
    wraps = thing.grasp in _PALM_GRASPS
    pose, placement, thumb_goal = (_against_palm if wraps else _pinched)(thing, rng)
    finger_count = 4 if wraps else _PINCH_GRASPS[thing.grasp][2]
    to_thing = np.linalg.inv(placement)
    for digit in range(5):
        angles, points = _reach(digit)
        gaps = thing.distance_m(moved(to_thing, points)) - _FINGER_RADIUS_M
        cost = 3 * np.maximum(-gaps - 0.002, 0).sum(axis=1)
        if digit == 0:
            cost += np.linalg.norm(points[:, -1] - thumb_goal, axis=1) + np.abs(gaps[:, -1])
        else:
            cost += 0.012 * np.abs(angles - pose[digit]).sum(axis=1)
            if digit <= finger_count and thing.grasp != "lateral-pinch":
                cost += np.abs(gaps[:, -4 if wraps else -1 :]).mean(axis=1)
        pose[digit] = angles[cost.argmin()]
    opened = pose * [1, 0.45, 0.35, 0.35] + _fingers(-0.1, 0, rng.uniform(0, 0.15))
    opened[0] = pose[0] * [0.6, 0.4, 0.2, 0.2] + [0.15, -0.3, 0, 0]
    return Grasp(pose, opened, placement)
