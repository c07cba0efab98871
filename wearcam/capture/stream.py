"""A network stream: RTSP, HTTP, UDP and whatever else FFmpeg reads."""

import time
from collections.abc import Generator, Iterable, Iterator
from urllib.parse import urlsplit

import av

from wearcam.capture.clock import DeviceClock
from wearcam.capture.demux import nominal_period_ns, pictures, video_stream
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource
from wearcam.errors import WearcamError
from wearcam.ticks import Frame, Packet
from wearcam.vocabulary import NS_PER_S, Slot

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtp", "http", "https", "tcp", "udp", "srt")
# With FFmpeg's defaults, an audio track that stays silent holds back the first picture for seconds.
QUICK_START = {"probesize": "32768", "analyzeduration": "100000"}
_OPEN_TIMEOUT_S, _READ_TIMEOUT_S = 5.0, 2.0


def live_pictures(packets: Iterable[av.Packet], stream: av.VideoStream, source: LiveSource) -> Iterator[Frame | Packet]:
    clock = DeviceClock(nominal_period_ns(stream, source.settings.fps))

    def timing(stamp_ns: int | None) -> tuple[int, int]:
        capture_ns = clock.capture_ns(stamp_ns, time.monotonic_ns())
        return capture_ns - source.latency_ns, clock.period_ns

    return pictures(packets, stream, Decoder(source.settings), timing)


def _paced(packets: Iterable[av.Packet], period_ns: int) -> Iterator[av.Packet]:
    """A file behind a URL would otherwise come as fast as it can be read."""
    start_ns = time.monotonic_ns()
    for index, packet in enumerate(packets):
        time.sleep(max(start_ns + index * period_ns - time.monotonic_ns(), 0) / NS_PER_S)
        yield packet


class Stream(LiveSource):
    def __init__(self, url: str, settings: CameraSettings, slot: Slot) -> None:
        try:
            parts = urlsplit(url)
        except ValueError as error:
            raise WearcamError(f"the {slot} camera's URL is not valid: {error}") from None
        # Passwords and tokens turn up in the path and the query too.
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", settings, slot)
        if parts.scheme not in SCHEMES:
            raise WearcamError(f"{self.name}: unknown kind of stream; use one of {', '.join(SCHEMES)}")
        self._url = parts.scheme + url[len(parts.scheme) :]

    @property
    def identity(self) -> str:
        return f"{self.slot} {self.name}"  # a server may well feed two readers

    def read(self) -> Generator[Frame | Packet]:
        with av.open(self._url, container_options=QUICK_START, timeout=(_OPEN_TIMEOUT_S, _READ_TIMEOUT_S)) as container:
            stream = video_stream(container)
            packets = container.demux(stream)
            if container.duration:
                packets = _paced(packets, nominal_period_ns(stream, self.settings.fps))
            yield from live_pictures(packets, stream, self)
