"""Follows a daemon's events: `for event in wearcam.subscribe(): ...`, or `async for`."""

import math
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import zmq

from wearcam.bus.endpoints import check_reachable, find_endpoint
from wearcam.bus.messages import Event, Snapshot, event_from, unpack
from wearcam.errors import WearcamError
from wearcam.vocabulary import HANDS, NS_PER_S, Hand

SILENCE_S = 2.0


class Subscription:
    """Yields each hand's current state first, then every change, once each and in order. For one thread.

    `event.missed` counts the events of that hand that were skipped just before it. If the daemon goes
    silent, each hand that was not unknown gets a `lost` event, so none stays active for ever.
    """

    def __init__(self, endpoint: str | None = None, key: Path | str | None = None) -> None:
        self._follows_default = endpoint is None
        self.endpoint = endpoint or find_endpoint()
        check_reachable(self.endpoint)
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self._socket.set(zmq.LINGER, 0)
        self._socket.subscribe("event.")
        self._socket.subscribe(Snapshot.topic)
        if key:
            from wearcam.bus.keys import use_key

            use_key(self._socket, Path(key))
        try:
            self._socket.connect(self.endpoint)
        except zmq.ZMQError:
            self.close()
            raise WearcamError(f"endpoint {endpoint}: write ipc://PATH or tcp://HOST:PORT") from None
        self._ready: deque[Event] = deque()
        self._latest: dict[Hand, Event] = {}
        self._silenced: set[Hand] = set()
        self._silent_at_s = time.monotonic() + SILENCE_S
        self._last_t_s = 0.0

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> "Subscription":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        with self:
            while True:
                if event := self.receive():
                    yield event

    async def __aiter__(self) -> AsyncIterator[Event]:
        import zmq.asyncio

        poller = zmq.asyncio.Poller()
        poller.register(self._socket, zmq.POLLIN)
        with self:
            while True:
                if event := self.receive(timeout_s=0):
                    yield event
                else:
                    await poller.poll(self._wait_ms(math.inf))

    def receive(self, timeout_s: float = math.inf) -> Event | None:
        """The next event, or None if there is none in time."""
        deadline_s = time.monotonic() + timeout_s
        while not self._ready:
            if self._socket.poll(self._wait_ms(deadline_s)):
                self._read(*self._socket.recv_multipart())
            elif time.monotonic() >= self._silent_at_s:
                self._note_silence()
            elif time.monotonic() >= deadline_s:
                return None
        return self._ready.popleft()

    def _wait_ms(self, deadline_s: float) -> int:
        return max(math.ceil((min(deadline_s, self._silent_at_s) - time.monotonic()) * 1000), 0)

    def _read(self, topic: bytes, payload: bytes) -> None:
        content = unpack(payload)
        self._silent_at_s = time.monotonic() + SILENCE_S
        if topic.decode() == Snapshot.topic:
            self._last_t_s = content["t_s"]
            for hand in HANDS:
                if content[hand]["event"]:
                    self._accept(content[hand]["event"])
        else:
            self._accept(content)

    def _accept(self, content: dict[str, Any]) -> None:
        hand = content["hand"]
        latest = self._latest.get(hand)
        seen = latest.seq if latest and latest.run_id == content["run_id"] else 0
        if content["seq"] > seen or (content["seq"] == seen and hand in self._silenced):
            self._silenced.discard(hand)
            self._latest[hand] = event = event_from(content, missed=max(content["seq"] - seen - 1, 0))
            self._ready.append(event)

    def _note_silence(self) -> None:
        self._silent_at_s = time.monotonic() + SILENCE_S
        for hand in HANDS:
            latest = self._latest.get(hand)
            if hand not in self._silenced and not (latest and latest.state == "unknown"):
                self._silenced.add(hand)
                unix_ns = time.time_ns() - round(SILENCE_S * NS_PER_S)
                t_s = self._last_t_s
                lost = Event(
                    "", 0, hand, "lost", None, "unknown", "lost", None, None, None, t_s, t_s + SILENCE_S, unix_ns
                )
                self._ready.append(replace(lost, run_id=latest.run_id, seq=latest.seq) if latest else lost)
        if self._follows_default and (found := find_endpoint()) != self.endpoint:
            self._socket.disconnect(self.endpoint)
            self._socket.connect(found)
            self.endpoint = found


def subscribe(endpoint: str | None = None, key: Path | str | None = None) -> Subscription:
    """Follow the daemon at `endpoint`, by default this user's or else the service. It may start later.

    A daemon on another computer needs the `key` file that `wearcam keys` wrote.
    """
    return Subscription(endpoint, key)
