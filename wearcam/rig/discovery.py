"""Finds the cameras that are plugged in, each under a name that survives replugging."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wearcam.capture import boson, gopro, realsense, system
from wearcam.capture.uvc import COLOUR_FORMATS
from wearcam.capture.v4l2 import VideoNode
from wearcam.errors import WearcamError, cause_of


@dataclass(frozen=True)
class Found:
    source: str
    description: str
    kind: Literal["colour", "thermal", "unusable"] = "colour"


def stable_name(node: Path) -> str:
    """By port. Cheap cameras share one serial number, which shows only when the second is plugged in."""
    return str(system.link_to(node, "by-path") or node)


def _webcams() -> list[Found]:
    found = []
    for path in system.video_nodes():
        device = system.usb_device_of(path, "video4linux")
        if device and system.attribute(device, "idVendor") in (boson.USB_VENDOR, realsense.USB_VENDOR):
            continue
        try:
            with VideoNode(path) as node:
                if (name := node.camera_name()) is not None and any(node.modes(COLOUR_FORMATS, 30)):
                    found.append(Found(stable_name(path), name))
        except OSError as error:
            found.append(Found(str(path), cause_of(error), "unusable"))
    return found


def _realsenses() -> list[Found]:
    if not any(
        "RealSense" in system.attribute(device, "product") for device in system.usb_devices(realsense.USB_VENDOR)
    ):
        return []
    try:
        return [Found(f"realsense:{serial}", "RealSense") for serial in realsense.plugged_devices()]
    except (WearcamError, RuntimeError) as error:
        return [Found("realsense:", str(error), "unusable")]


def find_cameras() -> list[Found]:
    bosons = [
        device
        for device in system.usb_devices(boson.USB_VENDOR)
        if system.attribute(device, "idProduct") == boson.USB_PRODUCT
    ]
    return [
        *_webcams(),
        *(Found(f"gopro:{serial}", "GoPro") for serial in gopro.plugged_serials()),
        *_realsenses(),
        *(Found(f"boson:{system.attribute(device, 'serial')}", "FLIR Boson", "thermal") for device in bosons),
    ]
