"""MediaPipe needs its own environment: its last wheel that bundles the models pins an old numpy."""

import subprocess
import venv
from pathlib import Path

import platformdirs

_REQUIREMENT = "mediapipe==0.10.21"


def mediapipe_python() -> Path:
    """The interpreter of that environment, which is made in the user's cache at first use."""
    folder = platformdirs.user_cache_path("wearcam") / "mediapipe"
    python = folder / "bin" / "python"
    if not list(folder.glob("lib/*/site-packages/mediapipe-*.dist-info")):
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", _REQUIREMENT], check=True)
    return python
