"""A GoPro in USB webcam mode, which is a network device that pushes MPEG-TS over UDP."""

import re
import socket
import time
from collections.abc import Generator, Iterable, Iterator

import av

from wearcam.capture import system
from wearcam.capture.demux import video_stream
from wearcam.capture.gopro_http import HEIGHTS_PX, GoProWebcam
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource, Mode
from wearcam.capture.stream import QUICK_START, live_pictures
from wearcam.errors import WearcamError
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S, Slot

USB_VENDOR = "2672"
UDP_PORT = 8554  # some models ignore any other, so cameras are told apart by their links' addresses
_FPS = 30000 / 1001
_PERIOD_NS = round(NS_PER_S / _FPS)
_RECEIVE_BUFFER_BYTES = 1 << 22
_FIRST_DATA_TIMEOUT_S, _STALL_TIMEOUT_S = 6.0, 2.0


def plugged_serials() -> list[str]:
    return [serial for device in system.usb_devices(USB_VENDOR) if (serial := system.attribute(device, "serial"))]


def camera_address(serial: str) -> str:
    return f"172.2{serial[-3]}.1{serial[-2:]}.51"


def link_address(camera: str) -> str:
    """This computer's address on the camera's link. Asking the routing table sends nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        own = probe.getsockname()[0] if probe.connect_ex((camera, UDP_PORT)) == 0 else ""
    # Without this check, commands would leave by the default route or a Docker bridge, to a stranger.
    if own.rpartition(".")[0] != camera.rpartition(".")[0]:
        raise OSError(
            f"no USB network link to {camera}; plug the camera in, set its USB mode to GoPro Connect, and run DHCP on that link"
        )
    return own


class _Datagrams:
    """One sender's datagrams, as a file for FFmpeg that ends when they stop."""

    def __init__(self, receiver: socket.socket, sender: str) -> None:
        self._receiver, self._sender = receiver, sender
        self._deadline_s = time.monotonic() + _FIRST_DATA_TIMEOUT_S
        self._unread = b""
        self.has_data = False

    def read(self, size: int) -> bytes:
        while not self._unread and (left_s := self._deadline_s - time.monotonic()) > 0:
            self._receiver.settimeout(left_s)
            try:
                data, (sender, _) = self._receiver.recvfrom(1 << 16)
            except TimeoutError:
                break
            if sender == self._sender:
                self._unread, self.has_data, self._deadline_s = data, True, time.monotonic() + _STALL_TIMEOUT_S
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


class GoPro(LiveSource):
    adjustable = ("height", "fov")
    default_latency_ms = 210.0

    def __init__(self, text: str, settings: CameraSettings, slot: Slot) -> None:
        super().__init__(text, settings, slot)
        self._serial = text.partition(":")[2]
        self._needs_parser = False
        self.latency_ns += _PERIOD_NS  # the demuxer learns that a picture is whole only when the next begins
        if not re.fullmatch(r"(\w*[0-9]{3})?", self._serial):
            raise WearcamError(f"{text}: write gopro: and the camera's serial number, or its last three digits")
        if settings.height not in (None, *HEIGHTS_PX):
            raise WearcamError(f"cameras.{slot}.height: a GoPro streams at a height of 480, 720 or 1080")

    @property
    def identity(self) -> str:
        return camera_address(self._serial) if self._serial else self.name

    def read(self) -> Generator[Frame | Packet]:
        serials = [self._serial] if self._serial else plugged_serials()
        if len(serials) != 1:
            raise OSError(f"{len(serials)} GoPros are plugged in; with more than one, write gopro:SERIAL")
        camera, height_px = camera_address(serials[0]), self.settings.height or 720
        with socket.socket(type=socket.SOCK_DGRAM) as receiver:
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
            receiver.bind((link_address(camera), UDP_PORT))
            with GoProWebcam(camera).streaming(height_px, self.settings.fov or "wide", UDP_PORT):
                self.mode = Mode(height_px * 16 // 9, height_px, _FPS, "H.264")
                datagrams = _Datagrams(receiver, camera)
                # A parser would hold each picture back for one frame more.
                options = QUICK_START | ({} if self._needs_parser else {"fflags": "+noparse+nofillin"})
                try:
                    with av.open(datagrams, "r", "mpegts", container_options=options) as container:
                        stream = video_stream(container)
                        yield from live_pictures(self._whole_pictures(container.demux(stream)), stream, self)
                except (av.FFmpegError, ValueError):
                    if datagrams.has_data:
                        raise
                    raise OSError(
                        f"the camera started but no video arrives; let UDP port {UDP_PORT} in through the firewall"
                    ) from None

    def _whole_pictures(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            if packet.size and packet.pts is None and not self._needs_parser:
                self._needs_parser = True
                self.latency_ns += _PERIOD_NS
                raise OSError("this model splits its pictures; reopening with a parser")
            yield packet
