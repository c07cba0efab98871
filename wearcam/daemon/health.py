"""Measures rates and delays between one `health` message and the next."""

import math
import statistics

from wearcam.bus.messages import CameraHealth, Health
from wearcam.capture.cameras import Cameras
from wearcam.capture.source import LiveSource
from wearcam.daemon.controls import Controls
from wearcam.pipeline import Pipeline
from wearcam.vocabulary import NS_PER_S, ROLES, CameraStatus, Slot

_LOST_AFTER_S = 1.0  # for thermal and depth, which may pause for a shutter


class HealthMeter:
    def __init__(self, cameras: Cameras, pipeline: Pipeline, controls: Controls, now_ns: int) -> None:
        self._cameras, self._pipeline, self._controls = cameras, pipeline, controls
        self._since_ns = now_ns
        self._frames = dict.fromkeys(cameras.sources, 0)
        self._rates_hz = dict.fromkeys(cameras.sources, 0.0)
        self._latencies_ms: list[float] = []
        self._last_latencies_ms: list[float] = []
        self._tick_rate_hz = 0.0

    def note_tick(self, latency_ns: int) -> None:
        self._latencies_ms.append(round(latency_ns / 1e6, 2))

    def roll(self, now_ns: int) -> bool:
        """Close the window of measurement if it is a second long."""
        elapsed_s = (now_ns - self._since_ns) / NS_PER_S
        if elapsed_s < 1:
            return False
        frames = {slot: feed.frames for slot, feed in self._cameras.feeds.items()}
        self._rates_hz = {slot: round((count - self._frames[slot]) / elapsed_s, 1) for slot, count in frames.items()}
        self._tick_rate_hz = round(len(self._latencies_ms) / elapsed_s, 1)
        self._since_ns, self._frames, self._last_latencies_ms, self._latencies_ms = (
            now_ns,
            frames,
            self._latencies_ms,
            [],
        )
        return True

    def _camera(self, slot: Slot, now_ns: int) -> CameraHealth:
        cameras, perception = self._cameras, self._pipeline.perception
        feed, source, drops = cameras.feeds[slot], cameras.sources[slot], cameras.pairer.lanes[slot].drops
        age_s = None if feed.newest_ns is None else round((now_ns - feed.newest_ns) / NS_PER_S, 3)
        status: CameraStatus = (
            "paused" if cameras.paused else "lost" if age_s is None or age_s > _LOST_AFTER_S else "ok"
        )
        if slot in ROLES and perception and age_s is not None:
            status = perception.look.cameras[slot]
        mode = str(source.mode) if isinstance(source, LiveSource) and source.mode else None
        return CameraHealth(status, self._rates_hz[slot], drops + feed.device_drops, age_s, mode, feed.error)

    @property
    def _slowness(self) -> str:
        return f"this computer keeps up with only {self._tick_rate_hz:g} ticks a second; close other programs, or lower max_rate_hz"

    def report(self, now_ns: int) -> Health:
        latencies_ms, pause = self._last_latencies_ms, self._controls.pause
        return Health(
            run_id=self._pipeline.run_id,
            cameras={slot: self._camera(slot, now_ns) for slot in self._cameras.sources},
            provider=self._pipeline.model.state_net.provider,
            model=self._pipeline.model.manifest.name,
            paused=pause.is_on,
            paused_until_unix_s=pause.until_unix_s if pause.is_on and math.isfinite(pause.until_unix_s) else None,
            tick_rate_hz=self._tick_rate_hz,
            latency_ms=statistics.median(latencies_ms) if latencies_ms else None,
            max_latency_ms=max(latencies_ms, default=None),
            recording=self._controls.recording.health(),
            warnings=self._pipeline.warnings + [self._slowness] * self._cameras.pairer.is_overloaded(now_ns),
        )
