"""Other ways to run the state net, against the usual one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tools.benchmark.core import cpu_s, net_calls_by_tick
from wearcam.perception.model import DEFAULT_MODEL, INT8_STATE_NET, STATE_NET
from wearcam.perception.runtime import BoundRun, Net, open_session


def _run_all(way: Callable[..., Any], batches: list[Any]) -> None:
    for batch in batches:
        way(*batch)


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    batches = [call.args for calls in net_calls_by_tick(recording) for call in calls if len(call.args) == 2]
    graph = (DEFAULT_MODEL / STATE_NET).read_bytes()
    usual, int8 = Net(graph, "cpu"), Net((DEFAULT_MODEL / INT8_STATE_NET).read_bytes(), "cpu")
    ways: dict[str, Callable[..., Any]] = {
        "usual": usual,
        "one picture at a time": lambda pictures, routing: [
            usual(pictures[[at]], routing[..., [at]]) for at in range(len(pictures))
        ],
        "IO binding, fixed shapes": BoundRun(open_session(graph, ["cpu"], has_fixed_shapes=True), "cpu"),
        "int8": int8,
    }
    spent_s = cpu_s({name: partial(_run_all, way, batches) for name, way in ways.items()})
    changed = np.mean([(usual(*batch)[1] > 0) != (int8(*batch)[1] > 0) for batch in batches])
    yield (
        "CPU time over the usual",
        {name: value / spent_s["usual"] for name, value in spent_s.items()}
        | {"answers that int8 changes, %": 100 * float(changed)},
    )
