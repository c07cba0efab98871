"""Writes a scene as a plain-folder recording, with exact labels."""

import itertools
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np
from tqdm import trange

from tools.simulator.materials import Palette
from tools.simulator.renderer import Renderer
from tools.simulator.scene import Mount, Scene
from wearcam.recording.labels import Label, write_labels
from wearcam.recording.masks import MASKS, write_mask

PUBLIC_MASK = np.array([0, 1, 2, 1, 2, 0, 0, 0], np.uint8)  # a bare forearm counts as its hand
SIMULATED_NOTICE = "Simulated by wearcam's simulator. No camera or person was involved."


def scene_labels(scene: Scene, seconds: float) -> list[Label]:
    labels = []
    for hand, arm in scene.arms.items():
        edges_s = [0, *(t_s for hold in arm.script.holds for t_s in (hold.start_s, hold.end_s)), seconds]
        for start_s, end_s in itertools.pairwise(np.minimum(edges_s, seconds).round(3).tolist()):
            held = arm.script.held((start_s + end_s) / 2)
            if end_s > start_s:
                state = ("active", held.thing.grasp, held.thing.kind) if held else ("free", None, None)
                labels.append(Label(hand, start_s, end_s, *state))
    return labels


def write_recording(
    folder: Path,
    seed: int,
    seconds: float,
    fps: int = 30,
    wrist_size_px: tuple[int, int] = (256, 144),
    head_size_px: tuple[int, int] = (480, 272),
    reference_mount: bool = False,
    masks: bool = False,
    rig_seed: int | None = None,
    kind: str | None = None,
) -> None:
    rng = np.random.default_rng(seed)
    palette = Palette(rng)
    scene, renderer = Scene(rng, palette, seconds, 1 if kind else 2, rig_seed, kind), Renderer(palette.textures)
    if reference_mount:
        for arm in scene.arms.values():
            arm.mount = Mount()
    sizes_px = {"left": wrist_size_px, "right": wrist_size_px, "head": head_size_px}
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(renderer.close)
        streams = {}
        for view, (width, height) in sizes_px.items():
            video = stack.enter_context(av.open(folder / f"{view}.mp4", "w"))
            video.metadata["comment"] = SIMULATED_NOTICE
            options = {"crf": "23", "preset": "veryfast", "threads": "1"}
            streams[view] = video, video.add_stream("libx264", fps, options, width=width, height=height)
        for index in trange(round(seconds * fps), desc=folder.name, disable=None, leave=False):
            for view, (picture, labels) in scene.render(renderer, index / fps, sizes_px).items():
                video, stream = streams[view]
                video.mux(stream.encode(av.VideoFrame.from_ndarray(scene.optics.with_noise(picture, rng), "bgr24")))
                if masks and view == "head":
                    write_mask(folder / MASKS, index / fps, PUBLIC_MASK[labels])
        for video, stream in streams.values():
            video.mux(stream.encode())
    write_truth(folder, scene, seed, seconds)


def write_truth(folder: Path, scene: Scene, seed: int, seconds: float) -> None:
    (folder / "SIMULATED.txt").write_text(
        f"{SIMULATED_NOTICE}\nSeed {seed}. The hand mesh is from WebXR Input Profiles (MIT, Amazon).\n"
    )
    write_labels(folder / "labels.csv", scene_labels(scene, seconds))
