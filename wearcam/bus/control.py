"""Sends a request to the daemon's control socket."""

import time
from collections.abc import Callable
from typing import Any

import msgpack
import zmq

from wearcam.bus.endpoints import check_reachable, control_endpoint, find_endpoint, is_served
from wearcam.bus.messages import VERSION, unpack
from wearcam.errors import WearcamError

_USUAL_WAIT_S = 3
_BUSY_WAIT_S = 15  # the daemon answers between ticks, and its watchdog lets a tick take this long


def _hears_reply(socket: zmq.Socket, within_s: float, gives_up: Callable[[], bool]) -> bool:
    deadline_s = time.monotonic() + within_s
    while not socket.poll(100):
        if time.monotonic() > deadline_s or gives_up():
            return False
    return True


def request(
    command: str,
    endpoint: str | None = None,
    timeout_s: float | None = None,
    gives_up: Callable[[], bool] = lambda: False,
    **arguments: Any,
) -> dict[str, Any]:
    """The daemon's reply. Raises `WearcamError` if it refuses or stays silent."""
    endpoint = endpoint or find_endpoint()
    control = control_endpoint(endpoint)
    check_reachable(control)
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger = 0
        socket.connect(control)
        socket.send(msgpack.packb({"v": VERSION, "command": command, **arguments}))
        if not _hears_reply(socket, _USUAL_WAIT_S if timeout_s is None else timeout_s, gives_up):
            if not is_served(control):
                raise WearcamError(
                    f"no daemon answers at {endpoint}; start one with wearcam run, or give its --endpoint"
                )
            if timeout_s is not None or not _hears_reply(socket, _BUSY_WAIT_S, gives_up):
                raise WearcamError(
                    f"the daemon at {endpoint} is busy or stuck, and may yet carry out {command}; see its log"
                )
        reply = unpack(socket.recv())
    if not reply["ok"]:
        raise WearcamError(reply["error"])
    return reply
