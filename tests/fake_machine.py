"""A made-up /sys and /dev, with UVC drivers answered at the ioctl. `tools/vm` runs the same code on a real kernel."""

import errno
import fcntl
import itertools
import mmap
import os
import time
from collections import deque
from dataclasses import dataclass, field

from wearcam.capture import system
from wearcam.capture import v4l2_abi as abi

BUFFER_BYTES = 256 * mmap.PAGESIZE
WEBCAM_MODES = [
    ("YUYV", 320, 240, 30),
    ("YUYV", 1280, 720, 10),
    ("MJPG", 160, 120, 30),
    ("MJPG", 640, 480, 30),
    ("MJPG", 640, 480, 60),
    ("MJPG", 1280, 720, 30),
    ("MJPG", 1920, 1080, 30),
]


def _code(fourcc):
    return int.from_bytes(fourcc.encode(), "little")


def _fail(number):
    raise OSError(number, os.strerror(number))


def _item(items, index):
    unique = list(dict.fromkeys(items))
    return unique[index] if index < len(unique) else _fail(errno.EINVAL)


@dataclass
class Driver:
    """`frames` holds bytes, or dictionaries of `data` and the buffer fields to spoil. It repeats."""

    frames: list
    modes: list = field(default_factory=lambda: WEBCAM_MODES)
    is_metadata: bool = False
    substitute: tuple | None = None
    failures: dict = field(default_factory=dict)  # ioctl to error number
    padding: int = 0
    controls: dict = field(default_factory=dict)
    mode: tuple | None = None

    def __post_init__(self):
        self._queued, self._sequence, self._next = deque(), itertools.count(), itertools.count()

    def ioctl(self, descriptor, request, argument):
        if request in self.failures:
            _fail(self.failures[request])
        if request == abi.QUERYCAP:
            argument.card = b"Webcam"
            argument.device_caps = abi.CAP_STREAMING | (0x800000 if self.is_metadata else abi.CAP_VIDEO_CAPTURE)
            argument.capabilities = argument.device_caps | abi.CAP_VIDEO_CAPTURE
        elif request == abi.ENUM_FMT:
            argument.pixelformat = _code(_item((mode[0] for mode in self.modes), argument.index))
        elif request == abi.ENUM_FRAMESIZES:
            argument.type = abi.FRMSIZE_TYPE_DISCRETE
            argument.size[:2] = _item(
                (mode[1:3] for mode in self.modes if _code(mode[0]) == argument.pixel_format), argument.index
            )
        elif request == abi.ENUM_FRAMEINTERVALS:
            asked = argument.pixel_format, argument.width, argument.height
            argument.type, argument.numerator = abi.FRMIVAL_TYPE_DISCRETE, 1
            argument.denominator = _item(
                (mode[3] for mode in self.modes if (_code(mode[0]), *mode[1:3]) == asked), argument.index
            )
        elif request == abi.S_FMT:
            self.mode = self.substitute or (
                argument.pixelformat.to_bytes(4, "little").decode(),
                argument.width,
                argument.height,
            )
            argument.pixelformat, argument.width, argument.height = _code(self.mode[0]), *self.mode[1:3]
            argument.bytesperline = argument.width * (1 if self.mode[0] == "NV12" else 2) + self.padding
        elif request == abi.S_PARM and self.substitute:
            argument.numerator, argument.denominator = 1, self.substitute[3]
        elif request == abi.S_CTRL:
            self.controls[argument.id] = argument.value
        elif request == abi.REQBUFS:
            argument.count = 4
            self._queued.clear()
        elif request == abi.QUERYBUF:
            argument.length, argument.offset = BUFFER_BYTES, argument.index * BUFFER_BYTES
        elif request == abi.QBUF:
            self._queued.append(argument.index)
        elif request == abi.DQBUF:
            self._fill(descriptor, argument)

    def _fill(self, descriptor, buffer):
        time.sleep(1 / 30)
        frame = self.frames[next(self._next) % len(self.frames)]
        frame = frame if isinstance(frame, dict) else {"data": frame}
        buffer.index, buffer.bytesused = self._queued.popleft(), len(frame["data"])
        buffer.sequence = [next(self._sequence) for _ in range(1 + frame.get("skipped", 0))][-1]
        buffer.flags = abi.BUF_FLAG_TIMESTAMP_MONOTONIC | frame.get("flags", 0)
        self.stamp_ns = frame.get("clock", time.monotonic_ns)() // 1000 * 1000 - 8_000_000
        buffer.tv_sec, buffer.tv_usec = divmod(self.stamp_ns // 1000, 1_000_000)
        os.pwrite(descriptor, frame["data"], buffer.index * BUFFER_BYTES)


class Machine:
    def __init__(self, root, monkeypatch):
        self.root, self._drivers = root, {}
        real_ioctl = fcntl.ioctl

        def ioctl(descriptor, request, *arguments):
            if isinstance(descriptor, int) and request >> 8 & 0xFF == ord("V"):
                driver = self._drivers.get(os.readlink(f"/proc/self/fd/{descriptor}")) or _fail(errno.ENODEV)
                return driver.ioctl(descriptor, request, *arguments)
            return real_ioctl(descriptor, request, *arguments)

        monkeypatch.setattr(fcntl, "ioctl", ioctl)
        monkeypatch.setattr(system, "ROOT", root)

    def write(self, folder, **attributes):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in attributes.items():
            (self.root / folder / name).write_text(f"{value}\n")
        return self.root / folder

    def link(self, name, target):
        path = self.write(os.path.dirname(name)) / os.path.basename(name)
        path.unlink(missing_ok=True)
        path.symlink_to(target)
        return path

    def plug_usb(self, port, vendor="046d", **attributes):
        device = self.write(f"sys/devices/usb1/{port}", idVendor=vendor, **{"speed": 480, "busnum": 1} | attributes)
        self.link(f"sys/bus/usb/devices/{port}", device)
        return device

    def plug_camera(self, port, number, driver, **attributes):
        """A capture node and, as with every UVC camera, a metadata node after it."""
        device = self.plug_usb(port, **attributes)
        for index, each in enumerate((driver, Driver([], is_metadata=True))):
            name = f"video{number + index}"
            self.link(f"sys/class/video4linux/{name}", self.write(device / "interface" / name))
            node = self.write("dev") / name
            node.touch()
            os.truncate(node, 4 * BUFFER_BYTES)
            self._drivers[str(node)] = each
            for bus in ("usb", "usbv2"):
                self.link(f"dev/v4l/by-path/pci-{bus}-{port}-video-index{index}", node)
        return self.root / f"dev/video{number}"

    def unplug_camera(self, number):
        for name in (f"video{number}", f"video{number + 1}"):
            (self.root / "dev" / name).unlink()
            (self.root / "sys/class/video4linux" / name).unlink()
        for link in self.root.glob("dev/v4l/by-path/*"):
            if not link.exists():
                link.unlink()
