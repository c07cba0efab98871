"""A working day of footage through the core and the recorder, as fast as they go."""

import itertools
import time
from functools import partial
from pathlib import Path

import av
import psutil
from tqdm import trange

import wearcam
from tools.faults.usage import usage
from wearcam.bus.messages import Event
from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.cli.demo import DEMO_RECORDING
from wearcam.perception.model import Model
from wearcam.perception.pictures import jpeg
from wearcam.pipeline import CoreSettings, Pipeline
from wearcam.recording.recorder import Recorder
from wearcam.recording.space import MB, Limits
from wearcam.ticks import Frame, Tick, View
from wearcam.vocabulary import NS_PER_S, ROLES

_FPS = 30
_PERIOD_NS = NS_PER_S // _FPS


def working_day(folder: Path, hours: float, rate_hz: int) -> dict[str, float]:
    """The growth after the first twentieth, and what the recording holds at the end."""
    videos = (av.open(DEMO_RECORDING / f"{role}.mp4").decode(video=0) for role in ROLES)
    jpegs = [[jpeg(frame.to_ndarray(format="bgr24"), 50) for frame in frames] for frames in zip(*videos, strict=True)]
    pipeline, decoder, process = (
        Pipeline(Model(), ROLES, "day", CoreSettings()),
        Decoder(CameraSettings()),
        psutil.Process(),
    )
    recorder, origin_ns = Recorder(folder, {}, Limits(500 * MB, None), group_access=False), time.monotonic_ns()
    frame_count, stride, usages, event_count = round(hours * 3600 * _FPS), round(_FPS / rate_hz), [], 0
    for index, encoded in zip(trange(frame_count, disable=None), itertools.cycle(jpegs), strict=False):
        t_ns, views = index * _PERIOD_NS, {}
        for role, each in zip(ROLES, encoded, strict=True):
            recorder.add_packet(role, decoder.packet(origin_ns + t_ns, "jpeg", each))
            views[role] = View("ok", Frame(t_ns, _PERIOD_NS, partial(decoder.from_image, each)))
        tick = Tick(t_ns, t_ns, stride * _PERIOD_NS, views)  # type: ignore[arg-type]
        for message in pipeline.step(tick) if index % stride == 0 else ():
            if isinstance(message, Event):
                recorder.add_event(message, origin_ns + round(message.t_s * NS_PER_S))
                event_count += 1
        if index in (frame_count // 20, frame_count - 1):
            usages.append(usage(process))
    recorder.close()
    recording = wearcam.Recording(folder)
    growth = {name: usages[1][name] - first for name, first in usages[0].items()}
    return growth | {
        "hours recorded": recording.duration_s / 3600,
        "pictures dropped": recorder.health().drops,
        "events": event_count,
        "events missing": event_count - len(recording.events()),
    }
