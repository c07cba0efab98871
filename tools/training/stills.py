"""Renders the still pictures that the nets train on, in shards of JPEG and PNG bytes."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import msgpack
import numpy as np
from tqdm import tqdm

from tools.simulator.materials import Palette
from tools.simulator.motion import Script
from tools.simulator.renderer import Renderer
from tools.simulator.scene import HAND_LABELS, HELD_LABEL_STEP, PROP_LABEL, Scene
from wearcam.learning.finetuning.objective import HAND, HELD, OTHER
from wearcam.perception.regions import Region, crop_region, find_region
from wearcam.perception.watcher import as_right_hand
from wearcam.vocabulary import Hand

STORED_CROP_PX = 160
CROP_MARGIN = 1.25  # room for jitter
_SCENES_PER_SHARD = 500
_SIZES_PX = {"left": (192, 136), "right": (192, 136), "head": (480, 312)}


def packed(picture: np.ndarray, mask: np.ndarray | None = None) -> tuple[bytes, bytes | None]:
    jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
    return jpeg, None if mask is None else cv2.imencode(".png", mask)[1].tobytes()


def unpacked(encoded: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED))


def _own_mask(labels: np.ndarray, hand: Hand) -> np.ndarray:
    table = np.array([0] + [OTHER] * PROP_LABEL, np.uint8)
    table[[HAND_LABELS[hand], HAND_LABELS[hand] + HELD_LABEL_STEP]] = HAND, HELD
    return table[labels]


def _crop_mask(mask: np.ndarray, region: Region) -> np.ndarray:
    """Crop each value on its own, since interpolation would invent the ones in between."""
    layers = np.stack([(mask == value) * np.uint8(255) for value in (0, HAND, HELD, OTHER)], axis=-1)
    cropped = crop_region(layers, region, STORED_CROP_PX, CROP_MARGIN)
    return np.where(cropped.any(axis=-1), cropped.argmax(axis=-1), OTHER).astype(np.uint8)


def _hand_sample(
    views: dict[str, tuple[np.ndarray, np.ndarray]], hand: Hand, script: Script, t_s: float
) -> dict[str, Any]:
    held = script.held(t_s)
    sample: dict[str, Any] = {
        "gesture": held and held.thing.grasp,
        "object": held and held.thing.kind,
        "active": bool(held),
    }
    picture, mask = views[hand][0], _own_mask(views[hand][1], hand)
    if (mask == HAND).mean() > 0.015:
        sample["wrist"] = packed(as_right_hand(picture, hand), as_right_hand(mask, hand))
    picture, mask = views["head"][0], _own_mask(views["head"][1], hand)
    if region := find_region(mask == HAND):
        crop, crop_mask = crop_region(picture, region, STORED_CROP_PX, CROP_MARGIN), _crop_mask(mask, region)
        if not held or (crop_mask == HELD).mean() > 0.001:
            sample["head"] = packed(as_right_hand(crop, hand), as_right_hand(crop_mask, hand))
    return sample


def _render_shard(seed: int, photos: list[np.ndarray], folder: Path) -> None:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(seed)
    palette = Palette(rng, [photos[index] for index in rng.choice(len(photos), 150)], pattern_count=80)
    renderer = Renderer(palette.textures)
    hands, heads = [], []
    for _ in range(_SCENES_PER_SHARD):
        scene = Scene(rng, palette, duration_s=7, things_per_hand=1)
        # Two moments of one scene differ in little but what the hands do.
        for t_s in rng.uniform(0, 7, 2):
            views = scene.render(renderer, t_s, _SIZES_PX)
            picture, labels = views["head"]
            small = cv2.resize(picture, (360, 234), interpolation=cv2.INTER_AREA)
            heads.append(packed(small, cv2.resize(labels, (360, 234), interpolation=cv2.INTER_NEAREST_EXACT)))
            for hand, arm in scene.arms.items():
                sample = _hand_sample(views, hand, arm.script, t_s)
                if arm.script.seconds_to_change(t_s) > (0 if sample["active"] else 0.1) and sample.keys() & {
                    "wrist",
                    "head",
                }:
                    hands.append(sample)
    renderer.close()
    for kind, samples in (("hands", hands), ("heads", heads)):
        unfinished = folder / f"{kind}-{seed}.partial"
        unfinished.write_bytes(msgpack.packb(samples))
        unfinished.rename(unfinished.with_suffix(".msgpack"))


def render_shards(count: int, photos: list[np.ndarray], folder: Path) -> None:
    """Those that are missing, on every core."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds = [seed for seed in range(count) if not (folder / f"heads-{seed}.msgpack").exists()]
    # OpenGL does not survive a fork.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        list(tqdm(pool.map(partial(_render_shard, photos=photos, folder=folder), seeds), "stills", len(seeds)))


def load_stills(folder: Path, kind: str) -> Iterator[Any]:
    for shard in sorted(folder.glob(f"{kind}-*.msgpack")):
        yield from msgpack.unpackb(shard.read_bytes())
