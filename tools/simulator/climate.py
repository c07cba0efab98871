"""How warm everything in a scene is, and the cases that are hard for one modality or another."""

from dataclasses import replace

import numpy as np

from tools.simulator.geometry import euler, moved, primitive, scaling, transform
from tools.simulator.materials import Palette
from tools.simulator.renderer import Drawable
from tools.simulator.scene import HAND_LABELS, HELD_LABEL_STEP, PROP_LABEL, Scene

CASES = (
    *("ordinary", "warm-things", "cold-fingers", "gloves", "warm-room"),
    *("skin-clutter", "close-hands", "slow-thermal", "lights-out"),
)
_COOLING_S = 8.0
_PALM_M = np.array([0, -0.02, -0.09])


class Climate:
    """Call `warmed` in order of time: a thing keeps the heat of the hand that held it."""

    def __init__(self, rng: np.random.Generator, palette: Palette, scene: Scene, case: str) -> None:
        self._rng, self._case = rng, case
        self._room_c = rng.uniform(31, 34) if case == "warm-room" else rng.uniform(18, 25)
        self._skin_c = rng.uniform(31.5, 34.5)
        self._fingers_k = (self._skin_c - self._room_c) * rng.uniform(
            *((0.9, 1.1) if case == "cold-fingers" else (0, 0.2))
        )
        self._celsius: dict[int, float] = {}
        self._spots: dict[int, tuple[np.ndarray, float]] = {}
        outfit = replace(scene.arms["left"].outfit, glove=palette.cloth(rng) if case == "gloves" else None)
        for arm in scene.arms.values():
            arm.outfit = outfit
        self._celsius[id(outfit.cloth)] = self._room_c + rng.uniform(0.25, 0.65) * (self._skin_c - self._room_c)
        for surface in (scene.table, scene.room):
            self._celsius[id(surface.material)] = self._room_c + rng.normal(0, 0.5)
        if case == "warm-things":
            laptop = transform(rng.uniform([-0.15, 0.05, 0.008], [0.15, 0.2, 0.008])) @ scaling((0.16, 0.11, 0.008))
            scene.clutter.append(Drawable(primitive("box"), laptop, palette.surface(rng, 5), PROP_LABEL))
            self._celsius[id(scene.clutter[-1].material)] = self._skin_c + rng.uniform(-1, 3)
        for _ in range(7 if case == "skin-clutter" else 0):
            pose = transform(rng.uniform([-0.4, -0.15, 0.02], [0.4, 0.25, 0.02]), euler("z", rng.uniform(0, 3)))
            shape = pose @ scaling(rng.uniform([0.03, 0.015, 0.015], [0.14, 0.04, 0.03]))
            scene.clutter.append(Drawable(primitive("ball"), shape, replace(outfit.skin), PROP_LABEL))
        if case == "close-hands":
            scene.head_position_m = scene.head_position_m * [1, 0.4, 0] + [0, 0, 0.42]

    def _own_celsius(self) -> float:
        """Mugs of tea, and some as warm as skin."""
        is_warm = self._rng.random() < (0.6 if self._case == "warm-things" else 0)
        return self._rng.uniform(30, 60) if is_warm else self._room_c + self._rng.normal(0, 1)

    def warmed(self, items: list[Drawable], t_s: float) -> list[Drawable]:
        palms = {item.label: moved(item.matrix, _PALM_M) for item in items if item.label in HAND_LABELS.values()}
        excess_k, warmed = self._skin_c - self._room_c, []
        for item in items:
            key = id(item.material)
            if item.skin is not None:
                hand_c = self._skin_c - 0.65 * excess_k * (item.material is not item.forearm_material)
                warmed.append(replace(item, heat_c=(hand_c, self._skin_c - 0.5, self._fingers_k)))
                continue
            if key not in self._celsius:
                self._celsius[key] = self._own_celsius()
            if item.label - HELD_LABEL_STEP in palms:
                self._spots[key] = palms[item.label - HELD_LABEL_STEP], t_s
            place, held_s = self._spots.get(key, (np.zeros(3), -np.inf))
            spot = (*place, 0.45 * excess_k * np.exp((held_s - t_s) / _COOLING_S))
            warmed.append(replace(item, heat_c=(self._celsius[key], 0, 0), warm_spot=spot))
        return warmed
