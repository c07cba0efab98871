"""Two mock GoPros with a head camera, which run inside a network namespace of its own."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tools.benchmark.core import decoded_frames
from tools.benchmark.live import measure_live, mjpeg_cameras
from tools.mock_gopro import MockGoPro, encode, private_network
from wearcam.capture.gopro import camera_address, link_address
from wearcam.capture.gopro_http import API_PORT
from wearcam.perception.pictures import jpeg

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
        gopros = [f"--{hand}=gopro:{serial}" for hand, serial in SERIALS.items()]
        with mjpeg_cameras({"head": [jpeg(cv2.resize(each, (1920, 1080)), 85) for each in frames["head"]]}) as head:
            found = {
                "Two mock 720p GoPros and a 1080p MJPEG head camera, on one core": measure_live(gopros + head, seconds)
            }
        title = "Two mock 720p GoPros and a played-back 720p D435i, recording, on two cores"
        found[title] = measure_live(
            [*gopros, f"--head=realsense:{folder}/head.db3"], seconds, core_count=2, records=True
        )
        json.dump(found, sys.stdout)


def figures(recording: Path, seconds: float) -> Iterator[tuple[str, dict[str, float]]]:
    command = [*private_network(*SERIALS.values()), sys.executable, "-m", __name__, str(recording), str(seconds)]
    yield from json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout).items()


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
