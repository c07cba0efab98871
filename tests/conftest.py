import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.fake_machine import Machine
from tests.support import WEARCAM, demo_frames, jpeg
from tools.mjpeg_server import MjpegServer
from wearcam.perception.model import DEFAULT_MODEL, Model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """Keeps each test's sockets and state to itself, in a folder whose name is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="wearcam-") as folder:
        for variable in ("XDG_RUNTIME_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
            monkeypatch.setenv(variable, folder)
        yield Path(folder)


@pytest.fixture
def endpoint(home):
    return f"ipc://{home}/events"


@pytest.fixture(scope="session")
def model():
    return Model()


@pytest.fixture
def model_copy(tmp_path):
    return Path(shutil.copytree(DEFAULT_MODEL, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors")))


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("WEARCAM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real data sets; set WEARCAM_DATA to their folder")
    return folder


@pytest.fixture
def camera_server():
    with MjpegServer([jpeg(picture) for picture in demo_frames("right")]) as server:
        yield server


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path / "root", monkeypatch)


@pytest.fixture
def spawn():
    """Starts a wearcam command in another process, which is killed after the test."""
    processes = []

    def start(*arguments, program=WEARCAM, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([*program, *map(str, arguments)], **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
