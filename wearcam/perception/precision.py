"""Chooses between the state net and its int8 form, by trying both on this computer."""

import os
import time
from contextlib import suppress

import cv2
import numpy as np

from wearcam.errors import WearcamError
from wearcam.files import write_whole
from wearcam.perception.runtime import Net, cache_path

_ROUNDS = 4
_MAX_TIME_SHARE = 0.85  # a smaller gain is not worth the rounding
_MAX_ERROR = 0.03  # of the descriptors' length: rounding gives 0.02, and x86 without VNNI overflows to 0.04


def _is_better(int8: Net, usual: Net, side_px: int) -> bool:
    blotches = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)
    pictures = np.stack([cv2.resize(each, (side_px, side_px)) for each in blotches])
    least_s, descriptors = dict.fromkeys((int8, usual), np.inf), {}
    for net in [int8, usual] * _ROUNDS:
        start_s = time.thread_time()
        descriptors[net] = net(pictures, np.eye(4, dtype=np.float32).reshape(2, 2, 4))[-1]
        least_s[net] = min(least_s[net], time.thread_time() - start_s)
    is_right = np.linalg.norm(descriptors[int8] - descriptors[usual]) <= _MAX_ERROR * np.linalg.norm(descriptors[usual])
    return bool(is_right and least_s[int8] <= _MAX_TIME_SHARE * least_s[usual])


def int8_if_better(usual: Net, usual_graph: bytes, int8_graph: bytes, side_px: int) -> Net | None:
    """The verdict is kept, so that a close call cannot give two replays different events."""
    verdict = cache_path(f"precision-{os.uname().nodename}", usual_graph, int8_graph)
    try:
        known = verdict.read_text() if os.path.exists(verdict) else None
        int8 = None if known == "float" else Net(int8_graph, "cpu")
        if int8 and not known:
            int8 = int8 if _is_better(int8, usual, side_px) else None
            with suppress(WearcamError):
                write_whole(verdict, b"int8" if int8 else b"float")
    except Exception:  # ONNX Runtime's errors have no common base, and the usual net is checked by its model
        return None
    return int8
