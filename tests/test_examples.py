import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import wearcam
from tests.support import DEMO, TEN_HZ, until
from wearcam.bus.control import request

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_speak(spawn):
    spawn("run", DEMO, TEN_HZ, "--loop")
    assert spawn(EXAMPLES / "speak.py", program=[sys.executable]).stdout.readline().endswith("hand: something\n")


def test_cut_demonstrations(spawn):
    spawn("run", "--left", DEMO / "left.mp4", "--loop")
    example = spawn(EXAMPLES / "cut_demonstrations.py", "stack", program=[sys.executable])
    folder, *said = (example.stdout.readline().strip() for _ in range(3))
    assert said == ["started", "ended"]
    example.send_signal(signal.SIGINT)
    assert example.wait() == 0
    until(lambda: not request("status")["health"]["recording"]["active"])
    assert wearcam.Recording(folder).episodes()[0].task == "stack"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")
def test_the_javascript_subscriber(spawn, endpoint, tmp_path):
    shutil.copy(EXAMPLES / "package.json", tmp_path)
    if subprocess.run(["npm", "install", "--silent"], cwd=tmp_path, check=False).returncode:
        pytest.skip("needs npm to reach its registry")
    example = spawn(shutil.copy(EXAMPLES / "subscriber.mjs", tmp_path), endpoint, program=["node"])
    spawn("run", DEMO, TEN_HZ, "--loop", "--endpoint", endpoint)
    assert next(line for line in example.stdout if "grasp" in line).split()[3] == "active"
