"""systemd's readiness and watchdog protocol. Outside a unit it does nothing."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_BUILD_USEC = 1_800_000_000


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._watchdog_usec = int(os.environ.get("WATCHDOG_USEC", 0))
        self._period_s = self._watchdog_usec / 1e6 / 3
        self._next_s = 0.0

    def send(self, message: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
                sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    @contextmanager
    def building(self) -> Iterator[None]:
        """TensorRT may take minutes over an engine, with no tick meanwhile."""
        self.send(f"EXTEND_TIMEOUT_USEC={_BUILD_USEC}" + f"\nWATCHDOG_USEC={_BUILD_USEC}" * bool(self._watchdog_usec))
        try:
            yield
        finally:
            if self._watchdog_usec:
                self.send(f"WATCHDOG_USEC={self._watchdog_usec}")

    def note_progress(self) -> None:
        """Call after a tick has gone right through, and from nowhere else: a timer would hide a hang."""
        if self._period_s and time.monotonic() >= self._next_s:
            self._next_s = time.monotonic() + self._period_s
            self.send("WATCHDOG=1")
