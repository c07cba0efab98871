"""Times MediaPipe Hands on decoded frames. Runs in MediaPipe's own environment and prints JSON."""

import json
import sys
import time
from pathlib import Path

import cv2
import mediapipe
import numpy as np


def cpu_s(frames_bgr: np.ndarray, hand_count: int, complexity: int) -> float:
    with mediapipe.solutions.hands.Hands(max_num_hands=hand_count, model_complexity=complexity) as hands:
        hands.process(frames_bgr[0])
        start_s = time.process_time()
        for frame in frames_bgr:
            hands.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        return time.process_time() - start_s


if __name__ == "__main__":
    views = {path.stem: np.load(path) for path in Path(sys.argv[1]).glob("*.npy")}
    totals_s = {
        name: sum(cpu_s(frames, 2 if view == "head" else 1, complexity) for view, frames in views.items())
        for name, complexity in (("full", 1), ("lite", 0))
    }
    json.dump(totals_s, sys.stdout)
