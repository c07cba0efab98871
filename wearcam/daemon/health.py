"""Measures rates and delays between one `health` message and the next."""

import statistics

from wearcam.bus.messages import CameraHealth, Health
from wearcam.capture.cameras import Cameras
from wearcam.pipeline import Pipeline
from wearcam.vocabulary import NS_PER_S


class HealthMeter:
    def __init__(self, cameras: Cameras, pipeline: Pipeline, now_ns: int) -> None:
        self._cameras, self._pipeline = cameras, pipeline
        self._since_ns = now_ns
        self._frames = dict.fromkeys(cameras.sources, 0)
        self._latencies_ms: list[float] = []

    def note_tick(self, latency_ns: int) -> None:
        self._latencies_ms.append(round(latency_ns / 1e6, 2))

    def is_due(self, now_ns: int) -> bool:
        return now_ns - self._since_ns >= NS_PER_S

    def restart(self, now_ns: int) -> None:
        self._since_ns, self._latencies_ms = now_ns, []
        self._frames = {role: feed.frames for role, feed in self._cameras.feeds.items()}

    def measure(self, now_ns: int) -> Health:
        elapsed_s = max(now_ns - self._since_ns, 1) / NS_PER_S
        perception, latencies_ms, cameras = self._pipeline.perception, self._latencies_ms, {}
        for role, feed in self._cameras.feeds.items():
            lane = self._cameras.pairer.lanes[role]
            cameras[role] = CameraHealth(
                status=perception.cameras[role] if perception else "lost",
                rate_hz=round((feed.frames - self._frames[role]) / elapsed_s, 1),
                drops=lane.drops,
                age_s=round((now_ns - newest.capture_ns) / NS_PER_S, 3) if (newest := lane.newest) else None,
                error=feed.error,
            )
        return Health(
            run_id=self._pipeline.run_id,
            cameras=cameras,
            provider=self._pipeline.model.state_net.provider,
            model=self._pipeline.model.manifest.name,
            paused=self._cameras.paused,
            tick_rate_hz=round(len(latencies_ms) / elapsed_s, 1),
            latency_ms=statistics.median(latencies_ms) if latencies_ms else None,
            max_latency_ms=max(latencies_ms, default=None),
        )
