"""What thermal and depth add, on a simulated head rig."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tools.benchmark.core import cpu_s
from tools.benchmark.live import measure_live
from tools.simulator.multimodal import write_multimodal
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.learning.moments import Looker, moments
from wearcam.perception.model import Model
from wearcam.vocabulary import HANDS, MAX_SIDE_PX, MODALITIES, Slot

_TICKS_PER_LOOK = 3


def _decoded(picture: np.ndarray, min_side_px: int) -> np.ndarray:
    return picture


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    with tempfile.TemporaryDirectory() as work:
        write_multimodal(folder := Path(work, "rig"), seed=7000, seconds=2 + seconds, fps=30)
        model, take = Model(), open_take(Config(), folder)
        shown = [
            replace(
                each,
                frames={
                    slot: replace(frame, decode=partial(_decoded, np.asarray(frame.decode(MAX_SIDE_PX))))
                    for slot, frame in each.frames.items()
                },
            )
            for each in moments(take)
        ]

        def look(slots: tuple[Slot, ...]) -> None:
            list(map(Looker(model, take, slots), shown))

        spent_s = cpu_s({"fused": partial(look, MODALITIES), "colour": partial(look, ("head",))})
        added_ms = 1000 * (spent_s["fused"] - spent_s["colour"]) / len(shown)
        yield (
            "Registration and fusion",
            {"CPU ms each time": added_ms, "fusion, CPU ms per tick": added_ms / _TICKS_PER_LOOK},
        )
        for hand in HANDS:
            (folder / f"{hand}.mp4").symlink_to(recording.absolute() / f"{hand}.mp4")
        yield (
            "Five streams from files, on two cores",
            measure_live([str(folder), "--loop"], seconds - 0.5, core_count=2),
        )
