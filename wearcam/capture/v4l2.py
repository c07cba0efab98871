"""A V4L2 capture node, driven by ioctl and mmap. No library under a usable licence gives stamps and sequence numbers."""

import errno
import fcntl
import itertools
import mmap
import os
import select
import time
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, suppress
from ctypes import c_uint32
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from wearcam.capture import v4l2_abi as abi
from wearcam.capture.clock import DeviceClock
from wearcam.capture.source import Mode
from wearcam.vocabulary import NS_PER_S

BANDWIDTH_ADVICE = "not enough USB bandwidth; move a camera to another USB bus, or lower its width, height or fps"
_ADVICE = {
    errno.ENOENT: "not plugged in",
    errno.ENODEV: "unplugged",
    errno.ENOSPC: BANDWIDTH_ADVICE,  # which the kernel words as "No space left on device"
    errno.EBUSY: "another program is using it; if that is the wearcam service, work through it or stop it",
    errno.EACCES: "no permission; add this user to the group video and log in again",
}
_BUFFER_COUNT = 6
_FIRST_FRAME_TIMEOUT_S, _STALL_TIMEOUT_S = 5.0, 2.0
_USUAL_SIZES = [(320, 240), (640, 360), (640, 480), (1280, 720), (1920, 1080)]
Argument = TypeVar("Argument")


@dataclass(frozen=True)
class Captured:
    data: bytes
    capture_ns: int
    period_ns: int
    dropped_before: int


def _code(fourcc: str) -> int:
    return int.from_bytes(fourcc.encode(), "little")


def _fourcc(code: int) -> str:
    return code.to_bytes(4, "little").decode("latin-1")


def _explained(error: OSError) -> OSError:
    return OSError(error.errno, _ADVICE.get(error.errno or 0, error.strerror))


class VideoNode:
    """Use in a `with` block: a node that stays open keeps its number, and the replugged camera gets another."""

    def __init__(self, path: Path) -> None:
        self._resources = ExitStack()
        self.bytes_per_line = 0
        try:
            self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        except OSError as error:
            raise _explained(error) from None
        self._resources.callback(os.close, self._descriptor)

    def __enter__(self) -> "VideoNode":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _ask(self, request: int, argument: Any) -> Any:
        try:
            fcntl.ioctl(self._descriptor, request, argument)
        except OSError as error:
            raise _explained(error) from None
        return argument

    def _listed(self, request: int, argument_for: Callable[[int], Argument]) -> Iterator[Argument]:
        with suppress(OSError):  # how the kernel ends a list
            for index in itertools.count():
                yield self._ask(request, argument_for(index))

    def camera_name(self) -> str | None:
        """None for a node that gives no pictures, such as the metadata node that every UVC camera also has."""
        found = self._ask(abi.QUERYCAP, abi.Capability())
        needed = abi.CAP_VIDEO_CAPTURE | abi.CAP_STREAMING
        return found.card.decode(errors="replace") if found.device_caps & needed == needed else None

    def modes(self, pixel_formats: Container[str], fallback_fps: float) -> Iterator[Mode]:
        for described in self._listed(abi.ENUM_FMT, lambda index: abi.Fmtdesc(index, abi.BUF_TYPE_VIDEO_CAPTURE)):
            if _fourcc(described.pixelformat) in pixel_formats:
                for width, height in self._sizes(described.pixelformat):
                    for fps in self._rates(described.pixelformat, width, height) or [fallback_fps]:
                        yield Mode(width, height, fps, _fourcc(described.pixelformat))

    def _sizes(self, code: int) -> list[tuple[int, int]]:
        listed = list(self._listed(abi.ENUM_FRAMESIZES, lambda index: abi.Frmsizeenum(index, code)))
        if not listed:  # a capture card has only the size of its signal
            current = self._ask(abi.G_FMT, abi.Format(abi.BUF_TYPE_VIDEO_CAPTURE))
            return [(current.width, current.height)]
        if listed[0].type == abi.FRMSIZE_TYPE_DISCRETE:
            return [(entry.size[0], entry.size[1]) for entry in listed]
        min_width, max_width, _, min_height, max_height, _ = listed[0].size
        return [
            (min(max(width, min_width), max_width), min(max(height, min_height), max_height))
            for width, height in _USUAL_SIZES
        ]

    def _rates(self, code: int, width: int, height: int) -> list[float]:
        listed = self._listed(abi.ENUM_FRAMEINTERVALS, lambda index: abi.Frmivalenum(index, code, width, height))
        return [
            entry.denominator / entry.numerator
            for entry in listed
            if entry.type == abi.FRMIVAL_TYPE_DISCRETE and entry.numerator
        ]

    def set_mode(self, mode: Mode) -> Mode:
        """Returns what the driver really set, as it may substitute any of it."""
        wanted = abi.Format(
            abi.BUF_TYPE_VIDEO_CAPTURE, width=mode.width, height=mode.height, pixelformat=_code(mode.pixel_format)
        )
        given, fps = self._ask(abi.S_FMT, wanted), mode.fps
        self.bytes_per_line = given.bytesperline
        with suppress(OSError):  # some devices have only one rate
            rate = self._ask(
                abi.S_PARM, abi.Streamparm(abi.BUF_TYPE_VIDEO_CAPTURE, numerator=1000, denominator=round(1000 * fps))
            )
            fps = rate.denominator / rate.numerator if rate.numerator and rate.denominator else fps
        return Mode(given.width, given.height, fps, _fourcc(given.pixelformat))

    def set_exposure(self, exposure_ms: float | None) -> None:
        with suppress(OSError):  # left on, this halves the rate in dim light
            self._ask(abi.S_CTRL, abi.Control(abi.CID_EXPOSURE_AUTO_PRIORITY, 0))
        try:
            kind = abi.EXPOSURE_APERTURE_PRIORITY if exposure_ms is None else abi.EXPOSURE_MANUAL
            self._ask(abi.S_CTRL, abi.Control(abi.CID_EXPOSURE_AUTO, kind))
            if exposure_ms is not None:
                self._ask(abi.S_CTRL, abi.Control(abi.CID_EXPOSURE_ABSOLUTE, max(round(10 * exposure_ms), 1)))
        except OSError:
            if exposure_ms is not None:
                raise OSError("this camera's exposure cannot be set; remove exposure_ms") from None

    def _start(self) -> list[mmap.mmap]:
        granted = self._ask(abi.REQBUFS, abi.Requestbuffers(_BUFFER_COUNT, abi.BUF_TYPE_VIDEO_CAPTURE, abi.MEMORY_MMAP))
        maps = []
        for index in range(granted.count):
            buffer = self._ask(abi.QUERYBUF, abi.Buffer(index, abi.BUF_TYPE_VIDEO_CAPTURE, memory=abi.MEMORY_MMAP))
            maps.append(
                self._resources.enter_context(
                    mmap.mmap(self._descriptor, buffer.length, offset=buffer.offset & 0xFFFFFFFF)
                )
            )
            self._ask(abi.QBUF, buffer)
        self._ask(abi.STREAMON, c_uint32(abi.BUF_TYPE_VIDEO_CAPTURE))
        return maps

    def capture(self, fps: float) -> Iterator[Captured]:
        """Each good frame. Raises when the camera is unplugged or gives none for a while."""
        maps, clock, poller = self._start(), DeviceClock(round(NS_PER_S / fps)), select.poll()
        poller.register(self._descriptor, select.POLLIN)
        last_sequence, deadline_s = None, time.monotonic() + _FIRST_FRAME_TIMEOUT_S
        while (left_s := deadline_s - time.monotonic()) > 0 and poller.poll(1000 * left_s):
            try:
                buffer = self._ask(abi.DQBUF, abi.Buffer(0, abi.BUF_TYPE_VIDEO_CAPTURE, memory=abi.MEMORY_MMAP))
            except BlockingIOError:
                continue
            data, now_ns = maps[buffer.index][: buffer.bytesused], time.monotonic_ns()
            is_good, sequence = data and not buffer.flags & abi.BUF_FLAG_ERROR, buffer.sequence
            stamp_ns = buffer.tv_sec * NS_PER_S + buffer.tv_usec * 1000
            # Module options can put the stamps on another clock, whatever the flag says.
            is_monotonic = buffer.flags & abi.BUF_FLAG_TIMESTAMP_MONOTONIC and 0 <= now_ns - stamp_ns < 5 * NS_PER_S
            self._ask(abi.QBUF, buffer)
            if is_good:
                capture_ns = clock.capture_ns(None, stamp_ns) if is_monotonic else clock.capture_ns(stamp_ns, now_ns)
                yield Captured(
                    data,
                    capture_ns,
                    clock.period_ns,
                    0 if last_sequence is None else max(sequence - last_sequence - 1, 0),
                )
                last_sequence, deadline_s = sequence, time.monotonic() + _STALL_TIMEOUT_S
        raise TimeoutError("it gives no usable pictures; check its cable and power, and USB bandwidth")
