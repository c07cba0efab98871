"""Reads the pictures out of an open container, for files and streams alike."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer

from wearcam.capture.pixels import Decoder, check_size, compressed_packet
from wearcam.ticks import Encoding, Frame, Packet
from wearcam.vocabulary import NS_PER_S

# From a picture's stamp in the container to its capture time and the period. Called once for each picture.
Timing = Callable[[int | None], tuple[int, int]]
_STORABLE: dict[str, Encoding] = {"h264": "h264", "hevc": "h265"}
_MAX_PICTURES_IN_DECODER = 64


def video_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video") or next(iter(container.streams.video), None)
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise ValueError("it holds no video that can be decoded")
    check_size(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_count = 1  # more threads add delay and CPU time, and each camera has its own
    return stream


def has_stamps(stream: av.VideoStream) -> bool:
    """For bare H.264 and for JPEGs over HTTP, FFmpeg makes stamps up at 25 a second."""
    return not stream.container.format.flags & av.format.Flags.no_timestamps.value


def nominal_period_ns(stream: av.VideoStream, fallback_fps: float) -> int:
    fps = stream.average_rate or stream.guessed_rate if has_stamps(stream) else stream.codec_context.framerate
    return round(NS_PER_S / (fps if fps and fps <= 1000 else fallback_fps))


def _stamp_ns(item: av.Packet | av.VideoFrame, stream: av.VideoStream) -> int | None:
    if item.pts is None or stream.time_base is None or not has_stamps(stream):
        return None
    return round(item.pts * stream.time_base * NS_PER_S)


def decoded(codec: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame]:
    """A damaged packet gives no picture, and no error."""
    try:
        return codec.decode(packet)
    except av.InvalidDataError:
        return []


def pictures(
    packets: Iterable[av.Packet], stream: av.VideoStream, decoder: Decoder, timing: Timing
) -> Iterator[Frame | Packet]:
    codec = stream.codec_context
    if codec.name == "mjpeg" and not decoder.as_counts:  # each stands alone, so one that no tick uses is never decoded
        for encoded, stamp_ns in ((bytes(packet), _stamp_ns(packet, stream)) for packet in packets if packet.size):
            capture_ns, period_ns = timing(stamp_ns)
            yield decoder.packet(capture_ns, "jpeg", encoded)
            yield Frame(capture_ns, period_ns, partial(decoder.from_image, encoded))
    elif codec.name in _STORABLE and not codec.has_b_frames and has_stamps(stream) and not decoder.as_counts:
        yield from _stored_as_they_came(packets, stream, decoder, timing)
    else:
        for picture in (picture for packet in packets for picture in decoded(codec, packet)):
            frame = Frame(*timing(_stamp_ns(picture, stream)), partial(decoder.from_video, picture))
            yield compressed_packet(frame, 2 * picture.width * picture.height, decoder.as_counts)
            yield frame


def _stored_as_they_came(
    packets: Iterable[av.Packet], stream: av.VideoStream, decoder: Decoder, timing: Timing
) -> Iterator[Frame | Packet]:
    """Foxglove's form of video: Annex B, in display order, with the parameter sets at each keyframe."""
    codec = stream.codec_context
    is_annex_b = (codec.extradata or b"\0")[0] == 0
    to_annex_b = BitStreamFilterContext(
        f"{codec.name}_mp4toannexb" if not is_annex_b else "dump_extra" if codec.extradata else "null", stream
    )
    times_ns: dict[int | None, tuple[int, int]] = {}
    for packet in packets:
        if packet.size:
            times_ns[packet.pts] = capture_ns, _ = timing(_stamp_ns(packet, stream))
        found = decoded(codec, packet)
        if packet.size:
            packet.is_keyframe = any(picture.key_frame for picture in found)  # the flag needs a parser to be right
            try:
                for filtered in to_annex_b.filter(packet):
                    yield decoder.packet(capture_ns, _STORABLE[codec.name], bytes(filtered), filtered.is_keyframe)
            except av.InvalidDataError:
                pass
        for picture in found:
            if when := times_ns.pop(picture.pts, None):
                yield Frame(*when, partial(decoder.from_video, picture))
        if len(times_ns) > _MAX_PICTURES_IN_DECODER:  # packets that never became pictures
            del times_ns[next(iter(times_ns))]
