"""Prints MediaPipe's hand landmarks in some frames of videos as JSON. Runs in MediaPipe's own environment."""

import json
import sys

import cv2
import mediapipe
import numpy as np


def landmarks(video: str, step: int) -> dict[int, list[dict[str, object]]]:
    capture, found, index = cv2.VideoCapture(video), {}, 0
    with mediapipe.solutions.hands.Hands(max_num_hands=2, min_detection_confidence=0.3) as hands:
        while (frame := capture.read()[1]) is not None:
            if index % step == 0:
                brightened = cv2.convertScaleAbs(frame, alpha=max(1, 110 / np.mean(frame)))
                result = hands.process(cv2.cvtColor(brightened, cv2.COLOR_BGR2RGB))
                parts = result.multi_hand_landmarks, result.multi_hand_world_landmarks, result.multi_handedness
                found[index] = [
                    {
                        "picture": [(point.x, point.y) for point in flat.landmark],
                        "world": [(point.x, point.y, point.z) for point in solid.landmark],
                        "is_right": side.classification[0].label == "Left",  # it expects a mirrored selfie
                    }
                    for flat, solid, side in zip(*(part or () for part in parts), strict=True)
                ]
            index += 1
    return found


if __name__ == "__main__":
    json.dump([landmarks(video, int(sys.argv[1])) for video in sys.argv[2:]], sys.stdout)
