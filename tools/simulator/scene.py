"""A wearer at a table in a room, seen from both wrists and the head."""

from dataclasses import dataclass, replace

import numpy as np

from tools.simulator.geometry import euler, look_at, moved, primitive, scaling, transform, unit
from tools.simulator.hand import FOREARM_LENGTH_M, forearm_radius_m, hand_rig, tube
from tools.simulator.materials import Material, Palette
from tools.simulator.motion import Script
from tools.simulator.objects import Thing, random_thing
from tools.simulator.optics import Optics
from tools.simulator.renderer import Camera, Drawable, Light, Renderer
from wearcam.vocabulary import Hand

HAND_LABELS: dict[Hand, int] = {"left": 1, "right": 2}
FOREARM_LABEL_STEP = 2  # a bare forearm has its hand's label plus this
HELD_LABEL_STEP = 4  # and so has what the hand holds
PROP_LABEL = 7  # sleeves, other objects and other people; the table and the room are 0
_MIRROR = scaling((-1, 1, 1))


@dataclass(frozen=True)
class Mount:
    """Where a wrist camera sits, in the forearm's frame. The defaults are the reference rig."""

    position_m: tuple[float, float, float] = (0.0, -0.06, 0.035)
    pitch: float = -0.12
    yaw: float = 0.0
    roll: float = 0.0
    half_view_tan: float = 1.25
    fisheye: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Mount":
        x, y, z = rng.uniform([-0.025, -0.085, 0.0], [0.02, -0.03, 0.075])
        fisheye = rng.random() < 0.08
        view = rng.uniform(2, 3) if fisheye else rng.uniform(0.75, 1.6)
        return cls((x, y, z), rng.normal(-0.1, 0.17), rng.normal(0, 0.15), rng.normal(0, 0.2), view, fisheye)

    @property
    def pose(self) -> np.ndarray:
        return transform(self.position_m, euler("YXZ", self.yaw, self.pitch, self.roll))


@dataclass(frozen=True)
class Outfit:
    skin: Material
    glove: Material | None
    cloth: Material
    sleeve_start_m: float  # from the wrist
    plumpness_m: float
    size: np.ndarray

    @classmethod
    def random(cls, rng: np.random.Generator, palette: Palette) -> "Outfit":
        glove = palette.cloth(rng) if rng.random() < 0.14 else None
        sleeve_start_m = rng.uniform(0.005, 0.09) if rng.random() < 0.5 else rng.uniform(0.12, 0.3)
        size = rng.uniform(0.9, 1.08) * rng.uniform(0.94, 1.06, 3)
        return cls(palette.skin(rng), glove, palette.cloth(rng), sleeve_start_m, rng.uniform(-0.0008, 0.0022), size)


def _dressed(rng: np.random.Generator, palette: Palette, thing: Thing) -> list[Material]:
    main = palette.surface(rng, rng.uniform(3, 14), plain_share=0.55)
    if thing.kind in ("bottle", "cup", "kettle", "bowl") and rng.random() < 0.25:
        main = replace(main, colour=np.full(3, 0.8), texture_share=0.25, gloss=0.8, opacity=rng.uniform(0.15, 0.6))
    return [main] + [main if rng.random() < 0.5 else palette.surface(rng, 8, 0.8) for _ in thing.parts[1:]]


def _placed(thing: Thing, materials: list[Material], pose: np.ndarray, label: int = PROP_LABEL) -> list[Drawable]:
    return [
        Drawable(primitive(part.shape), pose @ part.matrix, material, label)
        for part, material in zip(thing.parts, materials, strict=True)
    ]


class Arm:
    """One arm with its script, its objects and its camera. `placement` mirrors or turns it."""

    def __init__(
        self,
        rng: np.random.Generator,
        palette: Palette,
        outfit: Outfit,
        script: Script,
        placement: np.ndarray,
        label: int,
    ) -> None:
        self.script, self.outfit, self._placement, self._label = script, outfit, placement, label
        self.mount = Mount.random(rng)
        self._materials = [_dressed(rng, palette, target.thing) for target in script.targets]
        stations_m = np.linspace(outfit.sleeve_start_m, FOREARM_LENGTH_M + 0.05, 10)
        folds_m = rng.uniform(0.005, 0.014) + rng.uniform(0, 0.007, (10, 14))
        self._sleeve = tube(stations_m, forearm_radius_m(stations_m)[:, None] + folds_m)

    def at(self, t_s: float) -> tuple[list[Drawable], np.ndarray]:
        """What there is to draw, and the pose of the wrist camera."""
        posture, outfit, rig = self.script.posture(t_s), self.outfit, hand_rig()
        hand = self._placement @ posture.matrix @ scaling(outfit.size)
        bend = transform(rotation=euler("xy", *posture.wrist_bend))
        mesh = rig.posed(posture.fingers, bend, outfit.plumpness_m + (0.0015 if outfit.glove else 0))
        skin = np.concatenate([rig.rest_mesh.vertices, rig.markings], axis=1)
        elbow = moved(hand @ bend, np.array([0, 0, FOREARM_LENGTH_M]))
        shoulder = moved(self._placement, np.array([0.22, -0.55, 0.25]))
        upper_arm = look_at((elbow + shoulder) / 2, elbow, (0.1, 0.2, 1)) @ transform(rotation=euler("y", np.pi / 2))
        upper_arm_size = scaling((float(np.linalg.norm(elbow - shoulder)) / 2 + 0.04, 0.052, 0.052))
        items = [
            Drawable(mesh, hand, outfit.glove or outfit.skin, self._label, skin=skin, forearm_material=outfit.skin),
            Drawable(self._sleeve, hand @ bend, outfit.cloth, PROP_LABEL),
            Drawable(primitive("ball"), upper_arm @ upper_arm_size, outfit.cloth, PROP_LABEL),
        ]
        held = self.script.held(t_s)
        for target, materials in zip(self.script.targets, self._materials, strict=True):
            holder = posture if target is held else target.posture
            pose = self._placement @ holder.matrix @ scaling(outfit.size) @ target.grasp.thing_in_hand
            is_wearers = target is held and self._label != PROP_LABEL
            items += _placed(target.thing, materials, pose, self._label + HELD_LABEL_STEP if is_wearers else PROP_LABEL)
        camera = self._placement @ posture.matrix @ bend @ self.mount.pose
        # A mirrored arm still carries an unmirrored camera.
        return items, camera @ _MIRROR if np.linalg.det(camera) < 0 else camera


class Scene:
    def __init__(
        self,
        rng: np.random.Generator,
        palette: Palette,
        duration_s: float,
        things_per_hand: int = 2,
        rig_seed: int | None = None,
        kind: str | None = None,
    ) -> None:
        """Scenes with one `rig_seed` share their wearer and mounts. With `kind`, every object to take is of it."""

        def arm(outfit: Outfit, placement: np.ndarray, label: int) -> Arm:
            script = Script(rng, [random_thing(rng, kind) for _ in range(things_per_hand)], duration_s)
            return Arm(rng, palette, outfit, script, placement, label)

        rig_rng = rng if rig_seed is None else np.random.default_rng(rig_seed)
        outfit = Outfit.random(rig_rng, palette)
        self.arms: dict[Hand, Arm] = {
            "left": arm(outfit, _MIRROR, HAND_LABELS["left"]),
            "right": arm(outfit, np.eye(4), HAND_LABELS["right"]),
        }
        for own in self.arms.values() if rig_seed is not None else ():
            own.mount = Mount.random(rig_rng)
        opposite = transform(
            (rng.uniform(-0.1, 0.4), rng.uniform(0.6, 0.85), 0), euler("z", np.pi + rng.normal(0, 0.4))
        )
        self._strangers = [arm(Outfit.random(rng, palette), opposite, PROP_LABEL)] if rng.random() < 0.2 else []
        table_half = (rng.uniform(0.45, 1), rng.uniform(0.35, 0.6), 0.015)
        table = transform((0, table_half[1] - rng.uniform(0.2, 0.38), -0.015)) @ scaling(table_half)
        self.table = Drawable(
            primitive("box"), table, palette.surface(rng, rng.uniform(0.5, 2), 0.35), casts_shadow=False
        )
        room = transform((0, 0.3, 0.6), euler("z", rng.uniform(0, 6))) @ scaling((1.8, 1.8, 1.4))
        self.room = Drawable(
            primitive("box"), room, palette.surface(rng, rng.uniform(0.25, 0.7), 0.12), casts_shadow=False
        )
        self.clutter = []
        for _ in range(rng.integers(0, 6)):
            thing = random_thing(rng)
            pose = transform(
                rng.uniform([-0.5, 0.3, 0], [0.5, 0.55, 0]), euler("yz", rng.choice([0, np.pi / 2]), rng.uniform(0, 6))
            )
            pose[2, 3] = -thing.lowest_m(pose)
            self.clutter += _placed(thing, _dressed(rng, palette, thing), pose)
        direction = unit(rng.normal([0, 0, 1], [0.6, 0.6, 0.15]))
        self.light = Light(direction, rng.uniform(0.2, 0.9), rng.uniform(0.35, 0.85), rng.uniform(0.5, 2.5))
        self.head_position_m = rng.uniform([-0.08, -0.48, 0.3], [0.08, -0.28, 0.58])
        self.head_gaze_m = rng.normal([0, 0.08, 0.08], [0.07, 0.1, 0.04])
        self.head_half_view_tan = rng.uniform(0.7, 1.7)
        self._sway_phases = rng.uniform(0, 6, 3)
        self.optics = Optics.random(rng)

    def head_pose(self, t_s: float) -> np.ndarray:
        sway = np.sin(t_s * np.array([0.9, 0.7, 0.5]) + self._sway_phases) * 0.04
        return look_at(self.head_position_m, self.head_gaze_m + sway, (sway[0] * 3, 0, 1))

    def at(self, t_s: float) -> tuple[list[Drawable], dict[str, tuple[np.ndarray, float]]]:
        """All but the table and the room, and each camera's pose and half view."""
        items, views = [], {"head": (self.head_pose(t_s), self.head_half_view_tan)}
        for hand, arm in self.arms.items():
            drawn, camera_pose = arm.at(t_s)
            items += drawn
            views[hand] = camera_pose, arm.mount.half_view_tan
        return items + self.clutter + [item for stranger in self._strangers for item in stranger.at(t_s)[0]], views

    def render(
        self, renderer: Renderer, t_s: float, sizes_px: dict[str, tuple[int, int]]
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The picture and pixel labels of each view named in `sizes_px`."""
        items, views = self.at(t_s)
        renderer.illuminate(items, self.light)
        rendered = {}
        fisheyes = [hand for hand, arm in self.arms.items() if arm.mount.fisheye]
        for view, size_px in sizes_px.items():
            pose, half_view_tan = views[view]
            # A real wrist rests on its camera; here the table gives way instead.
            table = replace(self.table, matrix=transform((0, 0, min(pose[2, 3] - 0.025, 0))) @ self.table.matrix)
            optics = replace(self.optics, fisheye=view in fisheyes)
            rendered[view] = optics.capture(
                *renderer.render([*items, table, self.room], Camera(pose, half_view_tan, size_px))
            )
        return rendered
