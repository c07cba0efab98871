import fcntl
import os
import shutil
import signal
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from tests.fake_machine import Machine
from tests.support import can_render, demo_frames, jpeg, launch, simulate
from tools.mjpeg_server import MjpegServer
from wearcam.perception.model import DEFAULT_MODEL, Model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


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

    def start(*arguments, **options):
        processes.append(launch(*arguments, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
        process.wait()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver, closing(driver.chromium.launch(executable_path=chromium)) as launched:
        yield launched


@pytest.fixture
def open_page(browser):
    """Opens an address, and fails the test on a script error, a dialog or a request to anywhere else."""
    pages, problems = [], []

    def start(address, size_px=(1280, 800)):
        pages.append(page := browser.new_page(viewport={"width": size_px[0], "height": size_px[1]}))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        own = address.partition("?")[0]
        page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(own) or problems.append(sent.url))
        page.goto(address)
        return page

    yield start
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture(scope="session")
def thermal_rig(tmp_path_factory):
    """Four simulated seconds of colour, thermal and depth. The lights go out at 1.2 s; the shutter closes at 2.4 s."""
    if not can_render():
        pytest.skip("needs Mesa's EGL and the hand mesh; see docs/simulator.md")
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with open(shared / "thermal.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # one worker renders it for all
        if not (shared / "rig").exists():
            options = "--seed=6008", "--seconds=4", "--fps=10", "--thermal=lights-out"
            simulate(own / "draft", *options).rename(shared / "rig")
    return shared / "rig"
