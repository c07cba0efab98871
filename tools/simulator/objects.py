"""Everyday objects built from primitives.

An object's first part is the one that is gripped. Its x axis is the one that fingers wrap around,
y is the direction in which it is squeezed, and a pinched object reaches away from the hand along -z.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tools.simulator.geometry import Vector, euler, moved, primitive, scaling, signed_distance, transform

_AXIS_ALONG_Y = euler("z", np.pi / 2)
_AXIS_ALONG_Z = euler("y", np.pi / 2)


@dataclass(frozen=True)
class Part:
    shape: str
    half_size: Vector
    position: Vector = (0, 0, 0)
    rotation: np.ndarray | None = None

    @property
    def matrix(self) -> np.ndarray:
        return transform(self.position, self.rotation) @ scaling(self.half_size)


@dataclass(frozen=True)
class Thing:
    kind: str
    grasp: str
    parts: list[Part]

    @property
    def grip_half_size(self) -> np.ndarray:
        grip = self.parts[0]
        return np.abs(grip.matrix[:3, :3]).sum(axis=1)

    def distance_m(self, points: np.ndarray) -> np.ndarray:
        """From points in the object's frame to the gripped part."""
        grip = self.parts[0]
        local = points if grip.rotation is None else points @ grip.rotation
        return signed_distance(grip.shape, np.asarray(grip.half_size), local)

    def lowest_m(self, pose: np.ndarray) -> float:
        return min(moved(pose @ part.matrix, primitive(part.shape).vertices)[:, 2].min() for part in self.parts)


Draw = Callable[[float, float], float]  # a length in metres, drawn from a range in centimetres


def _bottle(cm: Draw) -> list[Part]:
    radius, half = cm(2.4, 4.2), cm(5, 9)
    return [
        Part("cylinder", (half, radius, radius)),
        Part("cone", (0.025, radius, radius), (-half - 0.024, 0, 0), euler("z", np.pi)),
        Part("cylinder", (0.01, radius * 0.42, radius * 0.42), (-half - 0.055, 0, 0)),
    ]


def _cup(cm: Draw) -> list[Part]:
    radius = cm(3, 4.5)
    return [Part("cup", (cm(4, 7), radius, radius), rotation=euler("z", np.pi))]


def _mug(cm: Draw) -> list[Part]:
    radius = cm(3.5, 4.8)
    return [
        Part("box", (0.025, 0.006, 0.008)),
        Part("ring", (0.006, 0.033, 0.028), (0, 0, -0.018), _AXIS_ALONG_Y),
        Part("cup", (cm(4, 6), radius, radius), (0, 0, -radius - 0.025), euler("z", np.pi)),
    ]


def _kettle(cm: Draw) -> list[Part]:
    radius = cm(5.5, 9)
    return [
        Part("cylinder", (0.06, cm(0.8, 1.4), cm(0.9, 1.5))),
        Part("box", (0.008, 0.035, 0.012), (-0.06, -0.028, 0)),
        Part("box", (0.008, 0.035, 0.012), (0.06, -0.028, 0)),
        Part("cylinder", (cm(7, 11), radius, radius), (0.01, -radius - 0.04, 0)),
    ]


def _drawer(cm: Draw) -> list[Part]:
    half = cm(4.5, 9)
    posts = [Part("box", (0.005, 0.02, 0.005), (x, -0.018, 0)) for x in (-half, half)]
    front = Part("box", (cm(12, 25), 0.01, cm(6, 14)), (0, -0.047, -0.02))
    return [Part("cylinder", (half, cm(0.5, 1), cm(0.5, 1))), *posts, front]


def _tool(head: Callable[[Draw], Part]) -> Callable[[Draw], list[Part]]:
    """A handle with a shaft and a head that leave on the thumb's side."""

    def build(cm: Draw) -> list[Part]:
        half, shaft, tip = cm(5, 7), cm(0.5, 5), head(cm)
        reach = half + 2 * shaft + np.abs(tip.matrix[0, :3]).sum() * 0.9
        return [
            Part("cylinder", (half, cm(0.8, 1.7), cm(0.9, 1.7))),
            Part("cylinder", (shaft, cm(0.3, 0.7), cm(0.3, 0.7)), (-half - shaft, 0, 0)),
            Part(tip.shape, tip.half_size, (-reach, 0, 0), tip.rotation),
        ]

    return build


def _round(shape: str, half: tuple[float, float], radius: tuple[float, float]) -> Callable[[Draw], list[Part]]:
    """A dish, lid or coin that is held across its thickness."""

    def build(cm: Draw) -> list[Part]:
        size = cm(*radius)
        return [Part(shape, (cm(*half), size, size), rotation=_AXIS_ALONG_Y)]

    return build


def _pen(cm: Draw) -> list[Part]:
    radius, half = cm(0.35, 0.9), cm(5, 8)
    return [
        Part("cylinder", (half, radius, radius), rotation=_AXIS_ALONG_Z),
        Part("cone", (0.01, radius, radius), (0, 0, -half - 0.01), _AXIS_ALONG_Z),
    ]


def _lump(cm: Draw) -> list[Part]:
    size = cm(2, 4)
    return [Part("ball", (size * 1.4, size * 0.7, size))] + [
        Part("ball", (cm(1, 5), cm(1, 3), cm(1, 5)), (cm(-5, 5), cm(-3, -1), cm(-5, 0)), euler("y", cm(0, 300)))
        for _ in range(4)
    ]


def _keypad(cm: Draw) -> list[Part]:
    width, depth = cm(3, 16), cm(4, 10)
    keys = [
        Part("box", (0.2 * width, 0.002, 0.2 * depth), (x * width, 0.008, z * depth))
        for x in (-0.6, 0, 0.6)
        for z in (-0.4, 0.4)
    ]
    return [Part("box", (width, 0.008, depth)), *keys]


def _solid(shape: str, *ranges_cm: tuple[float, float]) -> Callable[[Draw], list[Part]]:
    return lambda cm: [Part(shape, [cm(*limits) for limits in ranges_cm])]


_PINCHES = ["thumb-index-finger", "thumb-2-finger", "tripod", "lateral-tripod"]
_FLAT_GRIPS = ["parallel-extension", "thumb-4-finger", "lateral-pinch"]
_HANDLE_GRIPS = ["medium-wrap", "light-tool"]
KINDS: dict[str, tuple[Callable[[Draw], list[Part]], list[str]]] = {
    "bottle": (_bottle, ["large-diameter"]),
    "cup": (_cup, ["large-diameter"]),
    "mug": (_mug, ["lateral-pinch", "thumb-2-finger"]),
    "kettle": (_kettle, ["medium-wrap"]),
    "drawer": (_drawer, ["medium-wrap"]),
    "ball": (lambda cm: [Part("ball", np.array([cm(90, 110), 1, 1]) * cm(2.2, 4.5))], ["power-sphere", "tripod"]),
    "box": (_solid("box", (4, 10), (1.5, 3), (2.5, 7)), ["large-diameter", "thumb-4-finger"]),
    "book": (_solid("box", (7, 14), (0.3, 1.8), (6, 11)), _FLAT_GRIPS),
    "phone": (_solid("box", (6, 9), (0.4, 1), (2, 3.8)), ["medium-wrap", "thumb-4-finger"]),
    "card": (_solid("box", (2, 5), (0.05, 0.2), (3, 6)), ["lateral-pinch", "thumb-index-finger", "thumb-2-finger"]),
    "block": (_solid("box", (0.9, 2.5), (0.7, 2), (0.9, 2.5)), _PINCHES),
    "pen": (_pen, _PINCHES),
    "hammer": (_tool(lambda cm: Part("box", (cm(1, 3), cm(1, 2), cm(2, 6)))), _HANDLE_GRIPS),
    "knife": (_tool(lambda cm: Part("ball", (cm(3, 9), 0.002, cm(0.5, 2.5)))), _HANDLE_GRIPS),
    "pan": (_tool(lambda cm: Part("bowl", np.array([0.3, 1, 1]) * cm(4, 12), rotation=_AXIS_ALONG_Z)), _HANDLE_GRIPS),
    "plate": (_round("bowl", (0.5, 1.2), (6, 12)), _FLAT_GRIPS),
    "bowl": (_round("bowl", (1.8, 3), (5, 8)), ["thumb-4-finger"]),
    "lid": (_round("cylinder", (0.6, 2.5), (2.5, 4.5)), ["precision-disk"]),
    "cloth": (_lump, ["power-sphere", "thumb-4-finger"]),
    "keypad": (_keypad, ["press"]),
}


def random_thing(rng: np.random.Generator, kind: str | None = None) -> Thing:
    kind = kind or str(rng.choice(list(KINDS)))
    build, grasps = KINDS[kind]
    return Thing(kind, str(rng.choice(grasps)), build(lambda low, high: rng.uniform(low, high) / 100))
