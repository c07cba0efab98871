"""Network cameras on loopback that can be made to fail."""

import contextlib
import itertools
import random
import socket
import threading
import time
from collections.abc import Iterator
from fractions import Fraction

import av
import cv2
import numpy as np

from tools.mjpeg_server import MjpegServer
from wearcam.perception.pictures import jpeg

BLINDING = ("unplugged", "stalled", "frozen", "black", "corrupt")
_DATAGRAM_BYTES = 7 * 188


class JpegCamera(MjpegServer):
    faults = (*BLINDING, "resized", "cut short")

    def __init__(self, pictures: list[np.ndarray], rng: random.Random) -> None:
        self._pictures, self._rng, self._sound = pictures, rng, [jpeg(each, 75) for each in pictures]
        super().__init__(self._sound)

    @contextlib.contextmanager
    def failing(self, fault: str) -> Iterator[None]:
        rng, sound = self._rng, self._sound
        self.is_plugged_in, self.is_stalled = fault != "unplugged", fault == "stalled"
        if fault == "frozen":
            self.jpegs = [rng.choice(sound)]
        elif fault == "black":
            self.jpegs = [
                jpeg(np.random.default_rng(seed).integers(0, 6, self._pictures[0].shape, np.uint8)) for seed in range(5)
            ]
        elif fault == "corrupt":
            self.jpegs = [rng.randbytes(rng.randrange(1, 3000)) for _ in range(9)]
        elif fault == "cut short":
            self.jpegs = [each[: rng.randrange(1, len(each))] if rng.random() < 0.3 else each for each in sound]
        elif fault == "resized":
            size_px = rng.randrange(16, 700), rng.randrange(16, 500)
            self.jpegs = [jpeg(cv2.resize(each, size_px), 75) for each in self._pictures[::8]]
        yield
        self.jpegs, self.is_plugged_in, self.is_stalled = sound, True, False


class UdpCamera(threading.Thread):
    """H.264 in MPEG-TS over UDP, as a GoPro sends it."""

    faults = ("unplugged", "packets lost", "packets reordered", "stamps jump", "stamps run backwards")

    def __init__(self, pictures: list[np.ndarray], rng: random.Random) -> None:
        super().__init__(daemon=True)
        self._pictures, self._rng, self._fault = pictures, rng, ""
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            self._address = probe.getsockname()
        self.url = "udp://{0}:{1}?localaddr={0}".format(*self._address)
        self._socket, self._shift, self.stopping = socket.socket(type=socket.SOCK_DGRAM), 0, threading.Event()
        self.start()

    def write(self, data: bytes) -> None:
        datagrams = [bytearray(data[at : at + _DATAGRAM_BYTES]) for at in range(0, len(data), _DATAGRAM_BYTES)]
        if self._fault == "packets reordered":
            self._rng.shuffle(datagrams)
        for datagram in datagrams if self._fault != "unplugged" else ():
            if self._fault != "packets lost" or self._rng.random() > 0.15:
                self._socket.sendto(datagram, self._address)

    def run(self) -> None:
        height, width = self._pictures[0].shape[:2]
        with av.open(self, "w", "mpegts", container_options={"flush_packets": "1"}) as video:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "15", "threads": "1"}
            stream, start_s = video.add_stream("libx264", 30, options, width=width, height=height), time.monotonic()
            for index, picture in enumerate(itertools.cycle(self._pictures)):
                if self.stopping.wait(start_s + index / 30 - time.monotonic()):
                    return
                for packet in stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")):
                    packet.time_base, packet.pts, packet.dts = Fraction(1, 30), index + self._shift, index + self._shift
                    video.mux(packet)

    @contextlib.contextmanager
    def failing(self, fault: str) -> Iterator[None]:
        self._fault = fault
        if fault == "stamps jump":
            self._shift += self._rng.randrange(30, 30_000)
        elif fault == "stamps run backwards":
            # Stamps have 33 bits at 90 kHz, so going nearly all the way round is going back.
            self._shift += (1 << 33) // 3000 - self._rng.randrange(30, 3000)
        yield
        self._fault = ""
