"""The daemon's side of the bus. Nothing here blocks, and one thread makes every call."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import msgpack
import zmq

from wearcam.bus.endpoints import check_bindable, claimed, control_endpoint
from wearcam.bus.messages import VERSION, Event, Health, Message, Snapshot, as_map, pack
from wearcam.errors import WearcamError, cause_of

MAX_REQUEST_BYTES = 1 << 16
_MAX_REQUESTS_PER_POLL = 16  # so that a flood cannot starve the ticks
_QUEUE_PER_SUBSCRIBER = 300  # messages; beyond it the newest are dropped
_LINGER_MS = 300
Handler = Callable[[dict[str, Any]], dict[str, Any]]


class BusServer:
    def __init__(self, endpoint: str, run_id: str, group_access: bool = False) -> None:
        check_bindable(endpoint)
        self._run_id = run_id
        self._latest: dict[str, bytes] = {}
        self._prefixes: Counter[bytes] = Counter()
        with ExitStack() as stack:
            addresses = endpoint, control_endpoint(endpoint)
            stack.enter_context(claimed(endpoint))
            context = zmq.Context()
            context.linger, context.maxmsgsize, context.sndhwm = _LINGER_MS, MAX_REQUEST_BYTES, _QUEUE_PER_SUBSCRIBER
            stack.callback(context.destroy)
            self._publisher, self._control = context.socket(zmq.XPUB), context.socket(zmq.ROUTER)
            self._publisher.set(zmq.XPUB_VERBOSER, 1)
            self._bind(self._publisher, addresses[0], group_access)
            stack.enter_context(claimed(addresses[1]))
            self._bind(self._control, addresses[1], group_access)
            self._resources = stack.pop_all()

    @staticmethod
    def _bind(socket: zmq.Socket, address: str, group_access: bool) -> None:
        previous_umask = os.umask(0o117 if group_access else 0o177)  # a chmod afterwards would leave a gap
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
        return any(topic.encode().startswith(prefix) for prefix in self._prefixes)

    def publish(self, message: Message) -> None:
        payload = pack(as_map(message))
        if isinstance(message, Event | Snapshot | Health):
            self._latest[message.topic] = payload
        self._publisher.send_multipart([message.topic.encode(), payload])

    def poll(self, handle: Handler) -> None:
        """Greet new subscribers with the latest of each topic, and answer control requests."""
        greeted: set[str] = set()
        for frames in self._waiting(self._publisher):
            kind, prefix = frames[0][:1], frames[0][1:]
            if kind == b"\1":
                self._prefixes[prefix] += 1
                greeted.update(topic for topic in self._latest if topic.encode().startswith(prefix))
            elif kind == b"\0":
                self._prefixes -= Counter([prefix])
        for topic in sorted(greeted):
            self._publisher.send_multipart([topic.encode(), self._latest[topic]])
        for *envelope, request in self._waiting(self._control):
            reply = {"v": VERSION, "run_id": self._run_id, **self._answer(request, handle)}
            self._control.send_multipart([*envelope, pack(reply)])

    @staticmethod
    def _waiting(socket: zmq.Socket) -> list[list[bytes]]:
        messages: list[list[bytes]] = []
        while len(messages) < _MAX_REQUESTS_PER_POLL and int(socket.get(zmq.EVENTS)) & zmq.POLLIN:
            messages.append(socket.recv_multipart())
        return messages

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
