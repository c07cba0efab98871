"""Checks the GPU path against the CPU's result, and times it."""

import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import numpy as np

from wearcam.cli.common import Command
from wearcam.cli.demo import DEMO_RECORDING
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_replay, open_sources
from wearcam.perception import runtime
from wearcam.perception.model import DEFAULT_MODEL, SEGMENTATION_NET, STATE_NET, Model
from wearcam.vocabulary import Provider

_MAX_TICK_MS = 1.5
_MAX_SHIFT_S = 0.07


def _node_places(graph: bytes, provider: Provider) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        fallbacks: list[Provider] = ["cuda", "cpu"] if provider == "tensorrt" else ["cpu"]
        session = runtime.open_session(graph, list(dict.fromkeys([provider, *fallbacks])), True, f"{folder}/profile")
        runtime.BoundRun(session, "cpu" if provider == "cpu" else "cuda")(
            *(np.zeros((1,) * len(each.shape)) for each in session.get_inputs())
        )
        entries = json.loads(Path(session.end_profiling()).read_text())
    return Counter(entry["args"]["provider"] for entry in entries if "provider" in entry.get("args", ()))


def _tick_ms(model: Model) -> float:
    """Four views, and a third of a segmentation."""
    side, (width, height) = model.manifest.view_size_px, model.manifest.segmentation_size_px
    views, routing = np.zeros((4, side, side, 3), np.uint8), np.eye(4, dtype=np.float32).reshape(2, 2, 4)
    start_s = time.perf_counter()
    for tick in range(300):
        model.state_net(views, routing)
        if tick % 3 == 0:
            model.segmentation_net(np.zeros((1, height, width, 3), np.uint8))
    return (time.perf_counter() - start_s) / 0.3


@click.command(cls=Command)
@click.argument("recording", type=click.Path(path_type=Path, exists=True), default=DEMO_RECORDING)
@click.option("--provider", type=click.Choice(["tensorrt", "cuda", "cpu"]), default="cuda", show_default=True)
def main(recording: Path, provider: Provider) -> None:
    """Exit 1 unless every node is on the GPU, the events are the CPU's, and a tick takes at most 1.5 ms."""
    tick_ms = _tick_ms(Model(provider=provider))
    places = sum(
        (_node_places((DEFAULT_MODEL / name).read_bytes(), provider) for name in (STATE_NET, SEGMENTATION_NET)),
        Counter[str](),
    )
    ours, cpus = (
        sorted(
            (event.hand, event.seq, event.kind, event.t_s)
            for event in open_replay(config, open_sources(config, recording, {})).events()
        )
        for config in (Config(provider=provider), Config(provider="cpu"))
    )
    is_same = len(ours) == len(cpus) and all(
        a[:3] == b[:3] and abs(a[3] - b[3]) <= _MAX_SHIFT_S for a, b in zip(ours, cpus, strict=True)
    )
    checks = {
        f"nodes: {dict(places)}": "CPUExecutionProvider" not in places,
        f"{len(ours)} events against the CPU's {len(cpus)}": is_same,
        f"{tick_ms:.2f} ms of inference a tick": tick_ms <= _MAX_TICK_MS,
    }
    for text, is_met in checks.items():
        click.echo(f"{'ok' if is_met else 'FAIL':6}{text}")
    sys.exit(not all(checks.values()))


main()
