"""Two mock GoPros and a played-back D435i, recorded on two cores. Runs inside a network namespace of its own."""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from tools.benchmark.core import decoded_frames
from tools.benchmark.live import measure_live
from tools.mock_gopro import MockGoPro, encode
from wearcam.capture.gopro import camera_address, link_address
from wearcam.capture.gopro_http import API_PORT

SERIALS = {"left": "789", "right": "123"}


def main(recording: Path, seconds: float) -> None:
    from tools.realsense_file import write_realsense_file

    rng = np.random.default_rng(0)
    # Sensor noise, without which pictures compress far better than a camera's.
    frames = {
        str(role): [
            cv2.add(cv2.resize(picture, (1280, 720)), rng.integers(0, 5, (720, 1280, 3), np.uint8))
            for picture in pictures[:90]
        ]
        for role, pictures in decoded_frames(recording).items()
    }
    depth = (np.linspace(400, 1500, 480)[:, None] + rng.normal(0, 2, (480, 848))).astype(np.uint16)
    left, right = (camera_address(serial) for serial in SERIALS.values())
    link_address(left)  # fails outside the namespace
    with (
        tempfile.TemporaryDirectory() as folder,
        MockGoPro((left, API_PORT), encode(frames["left"])),
        MockGoPro((right, API_PORT), encode(frames["right"])),
    ):
        write_realsense_file(Path(folder, "head.db3"), frames["head"] * 4, depth)
        options = [f"--{hand}=gopro:{serial}" for hand, serial in SERIALS.items()] + [
            f"--head=realsense:{folder}/head.db3"
        ]
        json.dump(measure_live(options, seconds, core_count=2, records=True), sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
