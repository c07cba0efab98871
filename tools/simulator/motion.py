"""What one hand does over time: it wanders, hovers, reaches, holds and puts back.

The world has its origin on the table, x to the wearer's right, y away from them and z up. Every
script is for a right hand; the scene mirrors it for a left one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from tools.simulator.geometry import euler, transform
from tools.simulator.grasps import Grasp, close_on, empty_pose
from tools.simulator.objects import Thing

_PALM_DOWN = euler("x", np.pi / 2)
_ELBOW_XY = (0.25, -0.45)


@dataclass(frozen=True)
class Posture:
    position: np.ndarray
    rotation: np.ndarray
    fingers: np.ndarray
    wrist_bend: np.ndarray  # flexion and deviation

    @property
    def matrix(self) -> np.ndarray:
        return transform(self.position, self.rotation)

    def towards(self, other: "Posture", share: float) -> "Posture":
        turn = Rotation.from_matrix(self.rotation.T @ other.rotation).as_rotvec()
        return Posture(
            self.position + share * (other.position - self.position),
            self.rotation @ Rotation.from_rotvec(share * turn).as_matrix(),
            self.fingers + share * (other.fingers - self.fingers),
            self.wrist_bend + share * (other.wrist_bend - self.wrist_bend),
        )


@dataclass(frozen=True, eq=False)
class Target:
    """An object on the table, and the posture in which the hand takes it."""

    thing: Thing
    grasp: Grasp
    posture: Posture

    @property
    def resting_pose(self) -> np.ndarray:
        return self.posture.matrix @ self.grasp.thing_in_hand


@dataclass(frozen=True)
class Hold:
    start_s: float
    end_s: float
    target: Target


def _posture(rng: np.random.Generator, position: np.ndarray, fingers: np.ndarray, pitch: float, roll: float) -> Posture:
    yaw = np.arctan2(_ELBOW_XY[0] - position[0], position[1] - _ELBOW_XY[1]) + rng.normal(0, 0.2)
    bend = rng.normal(0, [0.2, 0.13])
    return Posture(position, euler("ZXY", yaw, pitch, roll) @ _PALM_DOWN, fingers, bend)


def _in_the_air(rng: np.random.Generator, fingers: np.ndarray) -> Posture:
    position = rng.uniform([0.1, -0.2, 0.13], [0.3, 0.02, 0.27])
    return _posture(rng, position, fingers, rng.normal(0.1, 0.3), rng.triangular(-0.3, 0.7, 2.9))


def _at_rest(rng: np.random.Generator) -> Posture:
    fingers = empty_pose(rng)
    position = rng.uniform([0.08, -0.28, 0.03], [0.3, -0.16, 0.04])
    return _posture(rng, position, fingers, 0.1 + 0.25 * fingers[1:, 1].mean(), rng.uniform(0, 0.6))


def _target(rng: np.random.Generator, thing: Thing, x_m: float) -> Target:
    grasp = close_on(thing, rng)
    from_the_side = rng.random() < (0.9 if thing.kind in ("bottle", "cup", "mug", "kettle") else 0.35)
    pitch, roll = (0, rng.uniform(1.2, 1.6)) if from_the_side else (rng.uniform(-0.5, 0), rng.uniform(0, 0.7))
    posture = _posture(rng, np.array([x_m, rng.uniform(-0.06, 0.08), 0]), grasp.closed, pitch, roll)
    lift_m = max(-thing.lowest_m(posture.matrix @ grasp.thing_in_hand), 0.03)
    return Target(thing, grasp, replace(posture, position=posture.position + [0, 0, lift_m]))


class Script:
    """Key postures of one hand. It takes each of `things` in turn until `duration_s` is filled."""

    def __init__(self, rng: np.random.Generator, things: list[Thing], duration_s: float) -> None:
        self._rng = rng
        self._times_s, self._postures = [0.0], [_at_rest(rng)]
        places_m = np.linspace(0.18, 0.4, len(things)) + rng.uniform(-0.02, 0.06)
        self.targets = [_target(rng, thing, x_m) for thing, x_m in zip(things, places_m, strict=True)]
        self.holds: list[Hold] = []
        while self._times_s[-1] < duration_s:
            target = self.targets[len(self.holds) % len(self.targets)]
            self._idle(target)
            self._fetch(target)

    @property
    def end_s(self) -> float:
        return self._times_s[-1]

    def _move(self, posture: Posture, shortest_s: float, longest_s: float) -> float:
        self._times_s.append(self._times_s[-1] + self._rng.uniform(shortest_s, longest_s))
        self._postures.append(posture)
        return self._times_s[-1]

    def _beside(self, target: Target, fingers: np.ndarray) -> Posture:
        away = target.posture.rotation @ self._rng.uniform([-0.01, 0.03, 0.04], [0.03, 0.07, 0.09])
        return replace(target.posture, position=target.posture.position + away + [0, 0, 0.02], fingers=fingers)

    def _idle(self, target: Target) -> None:
        rng = self._rng
        for _ in range(rng.integers(1, 4)):
            # An empty hand in the shape of a grasp, or beside the object, is the hard case.
            fingers = target.grasp.closed if rng.random() < 0.08 else empty_pose(rng)
            choices = [_in_the_air(rng, fingers), _at_rest(rng), self._beside(target, fingers)]
            self._move(choices[rng.choice(3, p=[0.55, 0.3, 0.15])], 0.5, 1.0)

    def _fetch(self, target: Target) -> None:
        opened = replace(target.posture, fingers=target.grasp.opened)
        around = self._beside(target, target.grasp.opened).towards(opened, 0.75)
        self._move(self._beside(target, target.grasp.opened), 0.4, 0.7)
        self._move(around, 0.12, 0.22)
        start_s = self._move(target.posture, 0.1, 0.18)
        self._move(target.posture, 0.05, 0.3)
        for _ in range(self._rng.integers(1, 4)):
            carried = _in_the_air(self._rng, target.grasp.closed)
            self._move(target.posture.towards(carried, self._rng.uniform(0.4, 1)), 0.5, 0.9)
        self._move(target.posture, 0.4, 0.7)
        self.holds.append(Hold(start_s, self._move(target.posture, 0.05, 0.2), target))
        self._move(around, 0.1, 0.18)
        self._move(self._beside(target, target.grasp.opened), 0.12, 0.25)

    def posture(self, t_s: float) -> Posture:
        index = min(int(np.searchsorted(self._times_s, t_s, side="right")), len(self._times_s) - 1)
        share = np.interp(t_s, self._times_s[index - 1 : index + 1], [0, 1])
        return self._postures[index - 1].towards(self._postures[index], float(share**2 * (3 - 2 * share)))

    def held(self, t_s: float) -> Target | None:
        return next((hold.target for hold in self.holds if hold.start_s <= t_s < hold.end_s), None)

    def seconds_to_change(self, t_s: float) -> float:
        return min(abs(t_s - edge_s) for hold in self.holds for edge_s in (hold.start_s, hold.end_s))
