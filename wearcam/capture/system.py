"""Finds devices in /sys and /dev."""

from pathlib import Path

ROOT = Path("/")  # tests lay out a tree of their own


def attribute(folder: Path, name: str) -> str:
    """A sysfs value, or nothing if the device lacks it or has just gone."""
    try:
        return (folder / name).read_text(errors="replace").strip()
    except OSError:
        return ""


def find(pattern: str) -> list[Path]:
    return sorted(ROOT.glob(pattern))


def usb_devices(vendor: str) -> list[Path]:
    return [folder for folder in find("sys/bus/usb/devices/*") if attribute(folder, "idVendor") == vendor]


def usb_device_of(node: Path, subsystem: str) -> Path | None:
    """The sysfs folder of the USB device that a node such as /dev/video0 belongs to."""
    folder = (ROOT / "sys/class" / subsystem / node.resolve().name).resolve()
    return next((parent for parent in folder.parents if (parent / "idVendor").exists()), None)


def video_nodes() -> list[Path]:
    return [ROOT / "dev" / folder.name for folder in find("sys/class/video4linux/video*")]


def link_to(node: Path, kind: str) -> Path | None:
    """udev's `by-path` or `by-id` name for a video node. Of its aliases, the one that any USB version has."""
    links = [link for link in find(f"dev/v4l/{kind}/*") if link.resolve() == node.resolve()]
    return min(links, key=lambda link: len(link.name), default=None)
