"""A RealSense D435i, or one of its .bag or .db3 files played back: colour, aligned depth and IMU."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from queue import Empty, Full, Queue
from types import ModuleType
from typing import Any

import numpy as np

from wearcam.calibration import Lens
from wearcam.capture.clock import DeviceClock
from wearcam.capture.pixels import Decoder, compressed_packet, json_packet
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource, Mode
from wearcam.errors import WearcamError, cause_of
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import MAX_SIDE_PX, NS_PER_S, ROLES, Slot

USB_VENDOR = "8086"
_BEST_DEPTH_WIDTH_PX = 848
_QUEUE_LENGTH = 128  # IMU samples share it, at up to 650 a second
_FIRST_FRAME_TIMEOUT_S, _STALL_TIMEOUT_S = 6.0, 2.0
_MIN_RESET_INTERVAL_S = 60  # a reset can itself hang the camera
_MAX_GLOBAL_AGE_NS = NS_PER_S // 2


def sdk() -> ModuleType:
    try:
        import pyrealsense2
    except ImportError as error:
        fix = (
            "install the system package libusb-1.0-0"
            if "libusb" in str(error)
            else "in wearcam's folder run pip install '.[realsense]'"
        )
        raise WearcamError(f"a RealSense needs pyrealsense2 ({cause_of(error)}); {fix}") from None
    return pyrealsense2


def plugged_devices() -> dict[str, Any]:
    """By serial number. Starting a pipeline with no camera would freeze every thread for 15 s; this does not."""
    rs = sdk()
    return {device.get_info(rs.camera_info.serial_number): device for device in rs.context().query_devices()}


def _profiles(device: Any, stream: Any) -> list[Any]:
    return [
        profile
        for sensor in device.sensors
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == stream
    ]


def _mode(profile: Any) -> Mode:
    video = profile.as_video_stream_profile()
    return Mode(video.width(), video.height(), video.fps())


def _calibration(profile: Any) -> dict[str, object]:
    lens = profile.as_video_stream_profile().get_intrinsics()
    return {
        "width": lens.width,
        "height": lens.height,
        "distortion_model": "plumb_bob",
        "D": lens.coeffs,
        "K": [lens.fx, 0, lens.ppx, 0, lens.fy, lens.ppy, 0, 0, 1],
        "R": np.eye(3).ravel().tolist(),
        "P": [lens.fx, 0, lens.ppx, 0, 0, lens.fy, lens.ppy, 0, 0, 0, 1, 0],
    }


class RealSense(LiveSource):
    slots = (*ROLES, "depth")
    adjustable = ("width", "height", "exposure_ms")

    def __init__(self, text: str, settings: CameraSettings, slot: Slot) -> None:
        super().__init__(text, settings, slot)
        self._rs, self._which = sdk(), text.partition(":")[2]
        self._is_file = self._which.lower().endswith((".bag", ".db3"))
        self._next_reset_s = 0.0
        self.depth: RealSenseDepth | None = None
        if self._is_file and not Path(self._which).is_file():
            raise WearcamError(f"{self._which}: no such file; give a RealSense .bag or .db3 recording")

    @property
    def setup(self) -> object:
        """What nothing uses is off, and the projector with it."""
        return self.is_recorded and not self._is_file

    def _device(self) -> Any:
        devices = plugged_devices()
        if len(devices) > 1 and not self._which:
            raise OSError(f"{len(devices)} RealSense cameras are plugged in; write realsense:SERIAL")
        if device := devices.get(self._which or next(iter(devices), "")):
            return device
        raise OSError("not plugged in, or no permission; wearcam setup --install adds the udev rules")

    def request(self, device: Any) -> Any:
        """Streams chosen from what the device lists, since USB 2 and the IMU's revision both change the choice."""
        rs, config = self._rs, self._rs.config()
        colour = self.choose_mode(
            _mode(each) for each in _profiles(device, rs.stream.color) if each.format() == rs.format.bgr8
        )
        config.enable_stream(rs.stream.color, colour.width, colour.height, rs.format.bgr8, int(colour.fps))
        if self.is_recorded or self.depth:
            depths = [_mode(each) for each in _profiles(device, rs.stream.depth)]
            depth = min(
                depths,
                key=lambda mode: (abs(mode.fps - colour.fps), abs(mode.width - _BEST_DEPTH_WIDTH_PX), -mode.height),
            )
            config.enable_stream(rs.stream.depth, depth.width, depth.height, rs.format.z16, int(depth.fps))
        for stream in (rs.stream.gyro, rs.stream.accel) if self.is_recorded else ():
            if rates := [each.fps() for each in _profiles(device, stream)]:
                config.enable_stream(stream, rs.format.motion_xyz32f, min(rates, key=lambda rate: abs(rate - 200)))
        return config

    def _configured(self) -> Any:
        rs = self._rs
        if self._is_file:
            config = rs.config()
            config.enable_device_from_file(self._which, repeat_playback=True)
            return config
        device = self._device()
        config, sensor = self.request(device), device.first_color_sensor()
        config.enable_device(device.get_info(rs.camera_info.serial_number))
        sensor.set_option(rs.option.enable_auto_exposure, float(self.settings.exposure_ms is None))
        if self.settings.exposure_ms is not None:
            sensor.set_option(rs.option.exposure, max(round(10 * self.settings.exposure_ms), 1))
        return config

    def read(self) -> Generator[Frame | Packet]:
        rs = self._rs
        pipeline, queue = rs.pipeline(), rs.frame_queue(_QUEUE_LENGTH)
        # Through a queue, because framesets keep only one IMU sample for each picture.
        started = pipeline.start(self._configured(), queue)
        try:
            self.mode = _mode(started.get_stream(rs.stream.color))
            session = _Session(self, rs, self.mode)
            deadline_s = time.monotonic() + _FIRST_FRAME_TIMEOUT_S
            while time.monotonic() < deadline_s:
                has_arrived, arrived = queue.try_wait_for_frame(200)
                # Everything is copied before the first yield: the SDK stops when its pool of 16 frames is held.
                items, arrived = list(session.unpack(arrived)) if has_arrived else [], None
                if any(isinstance(item, Frame) for item in items):
                    deadline_s = time.monotonic() + _STALL_TIMEOUT_S
                yield from items
        finally:
            with suppress(RuntimeError):
                if (device := started.get_device()).is_playback():
                    device.as_playback().pause()  # the SDK can crash if it is stopped while it reads a file
            with suppress(RuntimeError):
                pipeline.stop()
        if not self._is_file and time.monotonic() >= self._next_reset_s:
            self._next_reset_s = time.monotonic() + _MIN_RESET_INTERVAL_S
            self._device().hardware_reset()  # after a power loss it may enumerate and still not stream
        raise TimeoutError("it gives no pictures; check that its cable and port are USB 3")


class RealSenseDepth(LiveSource):
    """The depth of a RealSense that is the head camera, as a source of its own. That camera's thread feeds it."""

    slots = ("depth",)

    def __init__(self, camera: RealSense) -> None:
        super().__init__(camera.name, CameraSettings(latency_ms=camera.settings.latency_ms), "depth")
        self.waiting: Queue[Frame] = Queue(4)
        camera.depth = self

    def read(self) -> Generator[Frame | Packet]:
        with suppress(Empty):
            while True:
                yield self.waiting.get(timeout=_STALL_TIMEOUT_S)
        raise TimeoutError("the RealSense gives no depth")


class _Session:
    """Turns what the SDK delivers into frames and packets."""

    def __init__(self, source: RealSense, rs: ModuleType, mode: Mode) -> None:
        self._source, self._rs = source, rs
        self._clock, self._decoder = DeviceClock(round(NS_PER_S / mode.fps)), Decoder(source.settings)
        self._align, self._aligning = rs.align(rs.stream.color), threading.Lock()
        self._lens: Lens | None = None
        self._pixel_count = mode.width * mode.height
        self._numbers: dict[Any, int] = {}
        self._offset_ns: int | None = None  # from the device's stamps to capture time

    def _advance(self, frame: Any) -> int:
        """By how many frames its stream moved on. Framesets can repeat a frame."""
        stream, number = frame.profile.stream_type(), frame.frame_number
        step = number - self._numbers.get(stream, number - 1)
        self._numbers[stream] = number
        return 1 if step < 0 else step

    def _capture_ns(self, frame: Any) -> int:
        stamp_ns, now_ns = round(frame.timestamp * 1e6), time.monotonic_ns()
        age_ns = time.time_ns() - stamp_ns
        # Global time is the exposure on the wall clock, which can step. Other domains wrap, or tell only of arrival.
        if frame.frame_timestamp_domain == self._rs.timestamp_domain.global_time and 0 <= age_ns < _MAX_GLOBAL_AGE_NS:
            capture_ns = self._clock.capture_ns(None, now_ns - age_ns)
        else:
            capture_ns = self._clock.capture_ns(stamp_ns, now_ns)
        self._offset_ns = capture_ns - self._source.latency_ns - stamp_ns
        return capture_ns - self._source.latency_ns

    def unpack(self, arrived: Any) -> Iterator[Frame | Packet]:
        rs, parts = self._rs, list(arrived.as_frameset()) if arrived.is_frameset() else [arrived]
        fresh = {part.profile.stream_type(): (part, step) for part in parts if (step := self._advance(part))}
        if rs.stream.color in fresh:
            yield from self._colour(*fresh[rs.stream.color])
        if self._offset_ns is None:
            return
        if rs.stream.depth in fresh and arrived.is_frameset() and arrived.as_frameset().get_color_frame():
            yield from self._depth(arrived.as_frameset(), self._stamped_ns(fresh[rs.stream.depth][0]))
        for stream, name in ((rs.stream.gyro, "imu/gyro"), (rs.stream.accel, "imu/accel")):
            if stream in fresh and self._source.is_recorded:
                motion = fresh[stream][0].as_motion_frame().get_motion_data()
                yield json_packet(
                    self._stamped_ns(fresh[stream][0]), "imu", name, {"x": motion.x, "y": motion.y, "z": motion.z}
                )

    def _depth(self, frameset: Any, capture_ns: int) -> Iterator[Packet]:
        """Aligning is dear, so it waits until a tick or the recorder asks."""

        @cache
        def aligned_mm() -> np.ndarray:
            with self._aligning:
                depth = self._align.process(frameset).get_depth_frame()
                units_mm, counts = 1000 * depth.get_units(), np.array(depth.get_data())
            if abs(units_mm - 1) > 1e-6:  # what does not fit becomes 0, which is no data
                counts = np.where(counts * units_mm > 65535, 0, np.rint(counts * units_mm)).astype(np.uint16)
            return counts

        frameset.keep()  # takes it out of the SDK's pool
        if self._source.is_recorded:
            stored = compressed_packet(Frame(capture_ns, 0, lambda _: aligned_mm()), 6 * self._pixel_count, True)
            yield replace(self._oriented(stored), stream="depth")
        if depth := self._source.depth:
            with suppress(Full):
                depth.waiting.put_nowait(
                    Frame(
                        capture_ns,
                        self._clock.period_ns,
                        lambda _: self._decoder.from_array(aligned_mm(), MAX_SIDE_PX),
                        lens=self._lens,
                    )
                )

    def _stamped_ns(self, frame: Any) -> int:
        t_ns, now_ns = round(frame.timestamp * 1e6) + (self._offset_ns or 0), time.monotonic_ns()
        return t_ns if abs(now_ns - t_ns) < 2 * NS_PER_S else now_ns  # its stamps jumped before the colour stream's did

    def _oriented(self, packet: Packet) -> Packet:
        return replace(packet, rotate_deg=self._decoder.rotate_deg, mirror=self._source.settings.mirror)

    def _colour(self, colour: Any, step: int) -> Iterator[Frame | Packet]:
        is_first = self._offset_ns is None
        capture_ns, image = self._capture_ns(colour), np.array(colour.get_data())
        if colour.profile.format() == self._rs.format.rgb8:  # in files made by other programs
            image = np.ascontiguousarray(image[..., ::-1])
        if is_first:
            fields = _calibration(colour.profile)
            self._lens = Lens.of_foxglove(fields).turned(self._decoder.rotate_deg, self._source.settings.mirror)
            yield json_packet(capture_ns, "calibration", "/calibration", fields)
        # Stored as the sensor gave it, so that the calibration and the depth fit it.
        stored = compressed_packet(Frame(capture_ns, 0, lambda _: image), image.nbytes)
        yield replace(self._oriented(stored), stream="depth/colour" if self._source.slot == "depth" else None)
        # Beside another head camera it is only recorded, as its depth fits no picture that the core sees.
        decode = (lambda _: None) if self._source.slot == "depth" else partial(self._decoder.from_array, image)
        yield Frame(capture_ns, self._clock.period_ns, decode, step - 1)
