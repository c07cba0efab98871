"""Sends a request to the daemon's control socket."""

import time
from collections.abc import Callable
from typing import Any

import msgpack
import zmq

from wearcam.bus.endpoints import check_reachable, control_endpoint, find_endpoint
from wearcam.bus.messages import VERSION, unpack
from wearcam.errors import WearcamError


def request(
    command: str,
    endpoint: str | None = None,
    timeout_s: float = 3,
    gives_up: Callable[[], bool] = lambda: False,
    **arguments: Any,
) -> dict[str, Any]:
    """The daemon's reply. Raises `WearcamError` if it refuses or stays silent."""
    endpoint = endpoint or find_endpoint()
    check_reachable(control_endpoint(endpoint))
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger = 0
        socket.connect(control_endpoint(endpoint))
        socket.send(msgpack.packb({"v": VERSION, "command": command, **arguments}))
        deadline_s = time.monotonic() + timeout_s
        while not socket.poll(100):
            if time.monotonic() > deadline_s or gives_up():
                raise WearcamError(
                    f"no daemon answers at {endpoint}; start one with wearcam run, or give its --endpoint"
                )
        reply = unpack(socket.recv())
    if not reply["ok"]:
        raise WearcamError(reply["error"])
    return reply
