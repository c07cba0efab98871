"""What each hand does, from wrist and head cameras. `wearcam.subscribe()` follows a running daemon."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wearcam.bus.client import Subscription, subscribe
    from wearcam.bus.messages import Event
    from wearcam.recording.reader import Recording

__version__ = "0.1.0"
__all__ = ["Event", "Recording", "Subscription", "subscribe"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `wearcam --help` does not pay for ZeroMQ.
    if name in __all__:
        return getattr(
            importlib.import_module(f"wearcam.{'recording.reader' if name == 'Recording' else 'bus.client'}"), name
        )
    raise AttributeError(f"module 'wearcam' has no attribute {name!r}")
