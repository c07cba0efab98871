"""MediaPipe needs its own environment: its last wheel that bundles the models needs an old numpy and Python."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import platformdirs

_REQUIREMENT = "mediapipe==0.10.21"


def mediapipe_python() -> Path:
    """The interpreter of that environment, which is made in the user's cache at first use."""
    folder = platformdirs.user_cache_path("wearcam") / "mediapipe"
    python = folder / "bin" / "python"
    if not list(folder.glob("lib/*/site-packages/mediapipe-*.dist-info")):
        subprocess.run([os.environ.get("MEDIAPIPE_PYTHON", "python3.12"), "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", _REQUIREMENT], check=True)
    return python


def find_landmarks(videos: list[Path], step: int) -> list[dict[str, list[dict[str, Any]]]]:
    """For each video: the hands in every `step`th frame, by frame number."""
    command: list[str | Path] = [mediapipe_python(), Path(__file__).with_name("landmarks.py"), str(step), *videos]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
