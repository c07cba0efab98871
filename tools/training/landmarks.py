"""Prints MediaPipe's hand landmarks in some frames of a video as JSON. Runs in MediaPipe's own environment."""

import json
import sys

import cv2
import mediapipe
import numpy as np


def main(video: str, step: int) -> None:
    capture, found, index = cv2.VideoCapture(video), {}, 0
    with mediapipe.solutions.hands.Hands(max_num_hands=2, min_detection_confidence=0.3) as hands:
        while (frame := capture.read()[1]) is not None:
            brightened = cv2.convertScaleAbs(frame, alpha=max(1, 110 / np.mean(frame)))
            result = hands.process(cv2.cvtColor(brightened, cv2.COLOR_BGR2RGB))
            if index % step == 0 and result.multi_hand_landmarks:
                found[index] = [[(point.x, point.y) for point in hand.landmark] for hand in result.multi_hand_landmarks]
            index += 1
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
