"""A FLIR Boson thermal camera: 16-bit counts through V4L2, and control through flirpy."""

import importlib
from collections.abc import Generator
from functools import partial
from pathlib import Path

import numpy as np

from wearcam.capture import system
from wearcam.capture.pixels import Decoder, compressed_packet, json_packet
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource
from wearcam.capture.v4l2 import VideoNode
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S, Slot

USB_VENDOR, USB_PRODUCT = "09cb", "4007"
_COUNTS_FORMAT = "Y16 "  # the 8-bit formats come after gain control, and scaled up
_SENSOR_HEIGHTS_PX = {320: 256, 640: 512}  # by width; any further rows are telemetry
_MAX_SHUTTER_NS = 2 * NS_PER_S


def plugged_nodes() -> dict[Path, Path]:
    """Each Boson's capture node, by its USB device."""
    found = {}
    for path in system.video_nodes():
        device = system.usb_device_of(path, "video4linux")
        if device and (system.attribute(device, "idVendor"), system.attribute(device, "idProduct")) == (
            USB_VENDOR,
            USB_PRODUCT,
        ):
            with VideoNode(path) as node:
                if node.camera_name() is not None:
                    found[device] = path
    return found


def sensor_counts(data: bytes, width: int, height: int) -> np.ndarray | None:
    if len(data) < 2 * width * height:
        return None
    return np.frombuffer(data, "<u2", width * height).reshape(height, width)[: _SENSOR_HEIGHTS_PX.get(width, height)]


class Boson(LiveSource):
    slots = ("thermal",)

    def __init__(self, text: str, settings: CameraSettings, slot: Slot) -> None:
        super().__init__(text, settings, slot)
        self._usb_serial = text.partition(":")[2]
        self._serial_side = importlib.import_module("wearcam.capture.boson_serial")

    def _find(self) -> tuple[Path, Path]:
        """The video node and the serial port of one and the same camera."""
        for device, node in plugged_nodes().items():
            for port in system.find("dev/ttyACM*"):
                if (
                    self._usb_serial in ("", system.attribute(device, "serial"))
                    and system.usb_device_of(port, "tty") == device
                ):
                    return node, port
        raise OSError("not plugged in, or still booting")

    def read(self) -> Generator[Frame | Packet]:
        node_path, port = self._find()
        with self._serial_side.BosonControl(port) as control, VideoNode(node_path) as node:
            about: dict[str, object] = {
                "serial": control.get_camera_serial(),
                "part_number": control.get_part_number().rstrip("\0"),
            }
            if control.get_ffc_state() == self._serial_side.FFC_NEVER:
                control.do_ffc()
            self.mode = mode = node.set_mode(self.choose_mode(node.modes([_COUNTS_FORMAT], self.settings.fps)))
            if mode.pixel_format != _COUNTS_FORMAT:
                raise OSError(f"the driver chose the format {mode.pixel_format}, not 16-bit counts")
            previous, changed_ns, decoder = None, 0, Decoder(self.settings, as_counts=True)
            for got in node.capture(mode.fps):
                counts, capture_ns = sensor_counts(got.data, mode.width, mode.height), got.capture_ns - self.latency_ns
                if counts is None:
                    continue
                decode = partial(decoder.from_array, counts)
                frame = Frame(capture_ns, got.period_ns, decode, got.dropped_before, str(about["serial"]))
                if previous is None:
                    yield json_packet(capture_ns, "info", "/info", about)
                if previous is None or not np.array_equal(counts, previous):
                    previous, changed_ns = counts, capture_ns
                    yield compressed_packet(frame, counts.nbytes, is_lossless=True)
                elif capture_ns - changed_ns > _MAX_SHUTTER_NS:
                    if control.get_ffc_state() not in (self._serial_side.FFC_IMMINENT, self._serial_side.FFC_RUNNING):
                        raise OSError("the picture is frozen, and the shutter is not the cause")
                    changed_ns = capture_ns
                # While the shutter is closed the last picture repeats: the camera is alive, with nothing new to store.
                yield frame
