"""systemd's readiness and watchdog protocol. Outside a unit it does nothing."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._period_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / 3
        self._next_s = 0.0

    def send(self, message: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
                sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def note_progress(self) -> None:
        """Call after a tick has gone right through, and from nowhere else: a timer would hide a hang."""
        if self._period_s and time.monotonic() >= self._next_s:
            self._next_s = time.monotonic() + self._period_s
            self.send("WATCHDOG=1")
