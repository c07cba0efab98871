"""Writes a head rig of colour, thermal and depth cameras as a plain-folder recording, with exact masks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from tools.simulator.climate import Climate
from tools.simulator.geometry import scaling, transform
from tools.simulator.materials import Palette
from tools.simulator.recording import PUBLIC_MASK, write_truth
from tools.simulator.renderer import Camera, Renderer
from tools.simulator.scene import Scene
from tools.simulator.sensors import ThermalSensor, pinhole, random_rig, stereo_depth_mm
from wearcam.calibration import CALIBRATION_FILE, Calibration
from wearcam.recording.masks import MASKS, write_mask

LIGHTS_OUT_SHARE, _SHUTTER_SHARE = 0.3, 0.6  # of the recording
_HEAD_SIZE_PX = (480, 272)
_WIDE_SIZE_PX, _WIDE_HALF_VIEW_TAN = (400, 320), 1.12  # the pinhole picture that the thermal lens bends
_TO_OPENGL = scaling((1, -1, -1))


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[[float, np.ndarray], None]]:
    """Colour as H.264, and 16-bit pictures without loss."""
    with av.open(path, "w") as video:

        def write(t_s: float, picture: np.ndarray) -> None:
            is_colour = picture.ndim == 3
            if not video.streams:
                codec, layout, options = (
                    ("libx264", "yuv420p", {"preset": "veryfast", "crf": "20"})
                    if is_colour
                    else ("ffv1", "gray16le", {"g": "1"})
                )
                rate = Fraction(fps).limit_denominator(100)
                video.add_stream(
                    codec,
                    rate,
                    options | {"threads": "1"},
                    width=picture.shape[1],
                    height=len(picture),
                    pix_fmt=layout,
                    time_base=Fraction(1, 1000),
                )
            frame = av.VideoFrame.from_ndarray(picture, "bgr24" if is_colour else "gray16le")
            frame.pts, frame.time_base = round(1000 * t_s), Fraction(1, 1000)
            video.mux(video.streams.video[0].encode(frame))

        yield write
        video.mux(video.streams.video[0].encode())


def _thermal_pose(head_pose: np.ndarray, rig: Calibration) -> np.ndarray:
    return head_pose @ _TO_OPENGL @ np.linalg.inv(transform(rig.translation_m, rig.rotation)) @ _TO_OPENGL


def write_multimodal(folder: Path, seed: int, seconds: float, case: str = "ordinary", fps: int = 10) -> None:
    rng = np.random.default_rng(seed)
    palette = Palette(rng)
    scene = Scene(rng, palette, seconds + 3)
    scene.head_position_m[2] = rng.uniform(0.46, 0.58)  # clear of the elbows
    scene.head_half_view_tan = rng.uniform(0.8, 1)
    climate, rig = Climate(rng, palette, scene, case), random_rig(rng, pinhole(_HEAD_SIZE_PX, scene.head_half_view_tan))
    sensor, thermal_fps = ThermalSensor(rng, _SHUTTER_SHARE * seconds), 8.6 if case == "slow-thermal" else 58.7
    bending = (rig.thermal.grid_rays(rig.thermal.size_px) @ pinhole(_WIDE_SIZE_PX, _WIDE_HALF_VIEW_TAN).matrix.T)[
        ..., :2
    ].astype("f4")
    # A thermal picture shows the moment that lies its delay before its stamp. Those that no other is near are left out.
    times_s, delay_s = np.arange(0, seconds, 1 / fps).round(3), rig.thermal_delay_ms / 1000
    stamps_s = np.unique([0, *np.rint((times_s + delay_s) * thermal_fps)]) / thermal_fps
    moments = [(t_s, t_s, "head") for t_s in times_s] + [(t_s - delay_s, t_s, "thermal") for t_s in stamps_s]
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        renderer = stack.enter_context(closing(Renderer(palette.textures)))
        write = {
            name: stack.enter_context(video_writer(folder / f"{name}.mkv", rate))
            for name, rate in (("head", fps), ("depth", fps), ("thermal", thermal_fps))
        }
        renderer.illuminate([], scene.light)
        for t_s, stamp_s, camera in sorted(moments):
            items = climate.warmed([*scene.at(max(t_s, 0))[0], scene.table, scene.room], t_s)
            if camera == "thermal":
                renderer.render(
                    items, Camera(_thermal_pose(scene.head_pose(t_s), rig), _WIDE_HALF_VIEW_TAN, _WIDE_SIZE_PX)
                )
                celsius = cv2.remap(
                    renderer.temperatures_c(_WIDE_SIZE_PX),
                    bending,
                    None,
                    cv2.INTER_LINEAR,
                    borderMode=cv2.BORDER_REPLICATE,
                )
                write[camera](stamp_s, sensor.capture(t_s, celsius))
                continue
            renderer.illuminate(items, scene.light)
            picture, labels = renderer.render(
                items, Camera(scene.head_pose(t_s), scene.head_half_view_tan, _HEAD_SIZE_PX)
            )
            write["depth"](t_s, stereo_depth_mm(rng, renderer.depths_m(_HEAD_SIZE_PX), picture, rig.head.focal_px[0]))
            light = 0.03 if case == "lights-out" and t_s >= LIGHTS_OUT_SHARE * seconds else 1
            write["head"](t_s, scene.optics.with_noise(light * scene.optics.exposed(picture), rng))
            write_mask(folder / MASKS, t_s, PUBLIC_MASK[labels])
    (folder / CALIBRATION_FILE).write_text(rig.model_dump_json(indent=1))
    write_truth(folder, scene, seed, seconds)
