"""A GoPro in webcam mode, quirks included: the HTTP state machine, and real H.264 in MPEG-TS over UDP.

It listens only where it is told to: on loopback, or in a network namespace that `private_network` makes.
"""

import contextlib
import io
import itertools
import json
import socket
import threading
import time
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import av
import numpy as np

from wearcam.capture.gopro import UDP_PORT, camera_address

FPS = Fraction(30000, 1001)
LATENCY_S = 0.21
_OFF, _IDLE, _STREAMING = 0, 1, 2
_DATAGRAM_BYTES = 7 * 188
# A transport packet on the video PID that begins a PES with no time stamp, and holds only filler.
_CONTINUATION = bytes.fromhex("47501110 000001e0 0000 800000 000000010c").ljust(187, b"\xff") + b"\x80"


def private_network(*serials: str) -> list[str]:
    """A command prefix that runs the rest in a new network namespace, with a link to each of these cameras."""
    steps = ["ip link set lo up"]
    for serial in serials:
        camera = camera_address(serial)
        own = camera.removesuffix("51") + "54"
        steps += [f"ip address add {own}/24 dev lo", f"ip route add local {camera} dev lo src {own} table local"]
    return ["unshare", "--net", "--map-root-user", "sh", "-ec", "; ".join([*steps, 'exec "$@"']), "sh"]


def encode(pictures_bgr: list[np.ndarray] | np.ndarray) -> list[bytes]:
    """High-profile, full-range H.264 at 6 Mbit/s with no B-frames. An item is a picture."""
    codec = av.CodecContext.create("libx264", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.height, codec.width = pictures_bgr[0].shape[:2]
    codec.pix_fmt, codec.time_base, codec.framerate = "yuvj420p", 1 / FPS, FPS
    codec.bit_rate = 6_000_000 * codec.height**2 // 720**2
    codec.options = {
        "preset": "superfast",
        "g": "15",
        "bf": "0",
        "threads": "1",
        "profile": "high",
        "sc_threshold": "0",
    }
    frames = [av.VideoFrame.from_ndarray(picture, "bgr24") for picture in pictures_bgr]
    return [bytes(packet) for frame in [*frames, None] for packet in codec.encode(frame)]


class _Handler(BaseHTTPRequestHandler):
    server: "MockGoPro"

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        http_status, reply = self.server.answer(self.path, self.client_address[0])
        with contextlib.suppress(ConnectionError):
            self.send_response(http_status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        pass


class MockGoPro(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], pictures: list[bytes], model: str = "HERO12") -> None:
        super().__init__(address, _Handler)
        self.pictures, self.model = pictures, model
        self.requests: list[str] = []
        self.exposed_ns: list[int] = []  # when each picture that was sent was taken
        self.state = _IDLE  # wrongly, as after plugging in
        self.failing_starts = self.start_error = 0
        self.splits_pictures = False
        self._stream_ended = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self._stream_ended.set()
        self.shutdown()
        super().server_close()

    def answer(self, url: str, host: str) -> tuple[int, dict[str, int]]:
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        if path.startswith("/gp/") != (self.model == "HERO8") or (self.model == "HERO9" and "wired_usb" in path):
            return 404, {}
        command = path.rpartition("/")[2].lower()
        if command == "start":
            if self.failing_starts:
                self.failing_starts -= 1
                return 500, {}
            if self.start_error:
                return 200, {"status": self.state, "error": self.start_error}
            port = UDP_PORT if self.model in ("HERO8", "HERO9") else int(query.get("port", [UDP_PORT])[0])
            self._stream_ended.set()
            self.state, self._stream_ended = _STREAMING, threading.Event()
            threading.Thread(target=self._stream, args=((host, port), self._stream_ended), daemon=True).start()
        elif command in ("stop", "exit"):
            self._stream_ended.set()
            self.state = _IDLE if command == "stop" else _OFF
        return 200, {} if command == "keep_alive" else {"status": self.state, "error": 0}

    def _stream(self, target: tuple[str, int], ended: threading.Event) -> None:
        muxed = io.BytesIO()
        options = {"flush_packets": "1", "max_interleave_delta": "1", "mpegts_start_pid": "4113"}
        with (
            socket.socket(type=socket.SOCK_DGRAM) as sender,
            av.open(muxed, "w", "mpegts", container_options=options) as muxer,
        ):
            sender.bind((self.server_address[0], 0))
            video = muxer.add_stream("libx264", FPS)
            muxer.add_stream("ac3", 48000)  # declared, and never heard from
            start_s = time.monotonic()
            for index in itertools.count():
                packet = av.Packet(self.pictures[index % len(self.pictures)])
                packet.stream, packet.time_base, packet.pts, packet.dts = video, 1 / FPS, index, index
                muxer.mux(packet)
                data = muxed.getvalue() + _CONTINUATION * (self.splits_pictures and index > 0)
                muxed.seek(0)
                muxed.truncate()
                # The muxer lets a picture go when it has the next, so it is kept one ahead.
                if ended.wait(start_s + (index - 1) / FPS - time.monotonic()):
                    return
                if index:
                    self.exposed_ns.append(time.monotonic_ns() - round(LATENCY_S * 1e9))
                for offset in range(0, len(data), _DATAGRAM_BYTES):
                    sender.sendto(data[offset : offset + _DATAGRAM_BYTES], target)
