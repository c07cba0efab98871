"""The daemon's side of the bus. Nothing here blocks, and one thread makes every call."""

import os
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgpack
import zmq

from wearcam.bus.endpoints import check_bindable, claimed, control_endpoint
from wearcam.bus.messages import TOPICS, VERSION, Event, Health, Message, Snapshot, as_map, pack
from wearcam.errors import WearcamError, cause_of

MAX_REQUEST_BYTES = 1 << 16
_MAX_REQUESTS_PER_POLL = 16  # so that a flood cannot starve the ticks
_QUEUE_PER_SUBSCRIBER = 300  # messages; beyond it the newest are dropped
_LINGER_MS = 300
Handler = Callable[[dict[str, Any]], dict[str, Any]]


def _waiting(socket: zmq.Socket) -> list[list[bytes]]:
    messages: list[list[bytes]] = []
    while len(messages) < _MAX_REQUESTS_PER_POLL and socket.get(zmq.EVENTS) & 1:  # type: ignore[operator]
        messages.append(socket.recv_multipart())
    return messages


class _Outlet:
    """A publishing socket, and how many of its subscriptions match each topic that it may carry."""

    def __init__(self, context: zmq.Context, withheld: Collection[str]) -> None:
        self.socket = context.socket(zmq.XPUB)
        self.socket.set(zmq.XPUB_VERBOSER, 1)
        self._topics = [topic for topic in TOPICS if topic not in withheld]
        self.wanted: Counter[str] = Counter()

    def send(self, topic: str, payload: bytes) -> None:
        if topic in self._topics:
            self.socket.send(topic.encode(), zmq.SNDMORE)
            self.socket.send(payload)

    def greet(self, latest: dict[str, bytes]) -> None:
        greeted = set()
        for request, *_ in _waiting(self.socket):
            matched = [topic for topic in self._topics if topic.encode().startswith(request[1:])]
            if request[:1] == b"\1":
                self.wanted.update(matched)
                greeted.update(matched)
            elif request[:1] == b"\0":
                self.wanted -= Counter(matched)
        for topic in sorted(greeted & latest.keys()):
            self.send(topic, latest[topic])


class BusServer:
    def __init__(self, endpoint: str, run_id: str, group_access: bool = False, withheld: Collection[str] = ()) -> None:
        check_bindable(endpoint)
        self._run_id, self._group_access = run_id, group_access
        self._latest: dict[str, bytes] = {}
        with ExitStack() as stack:
            stack.enter_context(claimed(endpoint))
            self._context = context = zmq.Context()
            context.linger, context.maxmsgsize, context.sndhwm = _LINGER_MS, MAX_REQUEST_BYTES, _QUEUE_PER_SUBSCRIBER
            stack.callback(context.destroy)
            self._outlets, self._control = [_Outlet(context, withheld)], context.socket(zmq.ROUTER)
            self._bind(self._outlets[0].socket, endpoint)
            stack.enter_context(claimed(control_endpoint(endpoint)))
            self._bind(self._control, control_endpoint(endpoint))
            self._resources = stack.pop_all()

    def open_remote(self, address: str, keys: Path, withheld: Collection[str]) -> None:
        """Also publish beyond this computer, encrypted, to those whose keys are listed."""
        from zmq.auth.thread import ThreadAuthenticator

        from wearcam.bus.keys import ALLOWED, server_keys

        self._outlets.append(outlet := _Outlet(self._context, withheld))
        outlet.socket.curve_publickey, outlet.socket.curve_secretkey = server_keys(keys)
        outlet.socket.curve_server = True
        # Without an authenticator, CURVE admits anyone who knows the server's public key.
        authenticator = ThreadAuthenticator(self._context)
        authenticator.start()
        self._resources.callback(authenticator.stop)
        self._resources.callback(outlet.socket.close)
        authenticator.configure_curve("*", keys / ALLOWED)
        self._bind(outlet.socket, address)

    def _bind(self, socket: zmq.Socket, address: str) -> None:
        previous_umask = os.umask(0o117 if self._group_access else 0o177)  # a chmod afterwards would leave a gap
        try:
            socket.bind(address)
        except zmq.ZMQError as error:
            cause = zmq.strerror(error.errno or 0)
            raise WearcamError(
                f"endpoint {address}: {cause}; stop the daemon that holds it, or give another --endpoint"
            ) from None
        finally:
            os.umask(previous_umask)

    def __enter__(self) -> "BusServer":
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def is_wanted(self, topic: str) -> bool:
        return any(topic in outlet.wanted for outlet in self._outlets)

    def publish(self, message: Message) -> None:
        payload = pack(as_map(message))
        if isinstance(message, Event | Snapshot | Health):
            self._latest[message.topic] = payload
        for outlet in self._outlets:
            outlet.send(message.topic, payload)

    def poll(self, handle: Handler) -> None:
        """Greet new subscribers with the latest of each topic, and answer control requests."""
        for outlet in self._outlets:
            outlet.greet(self._latest)
        for *envelope, request in _waiting(self._control):
            reply = {"v": VERSION, "run_id": self._run_id, **self._answer(request, handle)}
            self._control.send_multipart([*envelope, pack(reply)])

    @staticmethod
    def _answer(payload: bytes, handle: Handler) -> dict[str, Any]:
        try:
            request = msgpack.unpackb(payload)
        except ValueError:
            request = None
        if not isinstance(request, dict):
            return {"ok": False, "error": 'a request is a msgpack map, such as {"command": "status"}'}
        try:
            return {"ok": True, **handle(request)}
        except (WearcamError, OSError) as error:
            return {"ok": False, "error": cause_of(error)}
