"""Reads the pictures out of an open container, for files and streams alike."""

from collections.abc import Callable, Iterator
from functools import partial

import av
import numpy as np
from av.container import InputContainer

from wearcam.capture.pixels import Decoder, check_size
from wearcam.vocabulary import NS_PER_S

Decode = Callable[[int], np.ndarray | None]


def video_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise ValueError("it holds no video that can be decoded")
    check_size(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_count = 1  # more threads add delay and CPU time, and each camera has its own
    return stream


def nominal_period_ns(stream: av.VideoStream, fallback_fps: float) -> int:
    return round(NS_PER_S / (stream.average_rate or stream.guessed_rate or fallback_fps))


def _stamp_ns(item: av.Packet | av.VideoFrame, stream: av.VideoStream) -> int | None:
    return None if item.pts is None or stream.time_base is None else round(item.pts * stream.time_base * NS_PER_S)


def pictures(
    container: InputContainer, stream: av.VideoStream, decoder: Decoder
) -> Iterator[tuple[int | None, Decode]]:
    """Each picture's time stamp, and how to decode it. Damaged packets are skipped."""
    stands_alone = stream.codec_context.name == "mjpeg"
    for packet in container.demux(stream):
        if stands_alone:  # so a JPEG that no tick uses is never decoded
            if packet.size:
                yield _stamp_ns(packet, stream), partial(decoder.from_image, bytes(packet))
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            continue
        for frame in frames:
            yield _stamp_ns(frame, stream), partial(decoder.from_video, frame)
