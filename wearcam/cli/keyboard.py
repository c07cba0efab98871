"""Single key presses from a terminal."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def single_keys() -> Iterator[bool]:
    """Yields whether there are keys to read. A job in the background has none, and must leave the terminal alone."""
    try:
        is_ours = os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        is_ours = False
    if not is_ours:
        yield False
        return
    saved = termios.tcgetattr(0)
    tty.setcbreak(0)
    try:
        yield True
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def typed(has_keys: bool, timeout_s: float) -> str:
    """What was typed within the time."""
    if not has_keys:
        time.sleep(timeout_s)
        return ""
    return os.read(0, 4096).decode(sys.stdin.encoding, "ignore") if select.select([0], [], [], timeout_s)[0] else ""
