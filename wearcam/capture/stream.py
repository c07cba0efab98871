"""A network stream: RTSP, HTTP, UDP and whatever else FFmpeg reads."""

import time
from collections.abc import Generator
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from wearcam.capture.clock import DeviceClock
from wearcam.capture.demux import nominal_period_ns, pictures, video_stream
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.capture.source import LiveSource
from wearcam.errors import WearcamError
from wearcam.ticks import Frame
from wearcam.vocabulary import NS_PER_S

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtp", "http", "https", "tcp", "udp", "srt")
# With FFmpeg's defaults, an audio track that stays silent holds back the first picture for seconds.
QUICK_START = {"probesize": "32768", "analyzeduration": "100000"}
_OPEN_TIMEOUT_S, _READ_TIMEOUT_S = 5.0, 2.0


def live_frames(container: InputContainer, source: LiveSource) -> Generator[Frame]:
    stream = video_stream(container)
    clock = DeviceClock(nominal_period_ns(stream, source.settings.fps))
    # For these formats FFmpeg makes stamps up, at 25 a second.
    has_stamps = not container.format.flags & av.format.Flags.no_timestamps.value
    start_ns = time.monotonic_ns()
    for stamp_ns, decode in pictures(container, stream, Decoder(source.settings)):
        if container.duration and stamp_ns is not None:  # a file behind a URL comes as fast as it is read
            time.sleep(
                min(
                    max(start_ns + stamp_ns - (container.start_time or 0) * 1000 - time.monotonic_ns(), 0) / NS_PER_S, 1
                )
            )
        capture_ns = clock.capture_ns(stamp_ns if has_stamps else None, time.monotonic_ns())
        yield Frame(capture_ns - source.latency_ns, clock.period_ns, decode)


class Stream(LiveSource):
    def __init__(self, url: str, settings: CameraSettings) -> None:
        try:
            parts = urlsplit(url)
        except ValueError as error:
            raise WearcamError(f"a camera's URL is not valid: {error}") from None
        # Passwords and tokens turn up in the path and the query too.
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", settings)
        if parts.scheme not in SCHEMES:
            raise WearcamError(f"{self.name}: unknown kind of stream; use one of {', '.join(SCHEMES)}")
        self._url = parts.scheme + url[len(parts.scheme) :]

    def frames(self) -> Generator[Frame]:
        with av.open(self._url, container_options=QUICK_START, timeout=(_OPEN_TIMEOUT_S, _READ_TIMEOUT_S)) as container:
            yield from live_frames(container, self)
