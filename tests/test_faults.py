"""The quick forms of the fault harness, and the daemon with too little CPU or no network."""

import shutil
import subprocess
import time

import pytest

from tests.support import DEMO, WEARCAM, demo_frames, until, write_video
from tools.faults.day import working_day
from tools.faults.live import Trial
from wearcam.daemon.background import background_daemon
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_sources
from wearcam.perception.runtime import Net


def test_a_daemon_under_faults_keeps_its_promises(home):
    trial = Trial(home, seed=1)
    trial.run(warm_up_s=0, seconds=12)
    assert trial.injected.total() >= 8
    assert trial.problems == []


def test_a_short_day_is_recorded_whole(tmp_path):
    figures = working_day(tmp_path / "day", hours=0.04, rate_hz=2)
    assert figures["hours recorded"] == pytest.approx(0.04, abs=0.001)
    assert figures["events missing"] == 0


def test_a_slow_machine_lowers_its_rate_says_so_and_recovers(monkeypatch):
    def slowness(health):
        return [text for text in health["warnings"] if "keeps up with only" in text]

    config, run = Config(max_rate_hz=10), Net.__call__
    with background_daemon(config, open_sources(config, None, {"left": str(DEMO / "left.mp4")}), loop=True) as daemon:
        monkeypatch.setattr(Net, "__call__", lambda *arguments: time.sleep(0.3) or run(*arguments))
        health = until(lambda: slowness(health := daemon.ask("status")) and health["tick_rate_hz"] < 4 and health)
        assert health["cameras"]["left"]["drops"] > 0
        monkeypatch.undo()
        until(lambda: not slowness(daemon.ask("status")))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_with_no_network_it_works_and_attempts_no_connection(tmp_path):
    if subprocess.run(["unshare", "-rn", "strace", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs to make a network namespace, and to trace")
    video = write_video(tmp_path / "a.mp4", demo_frames("left")[:30])
    tracing = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket,connect", "-o", tmp_path / "calls"]
    subprocess.run(["unshare", "-rn", *tracing, *WEARCAM, "run", "--left", video], check=True)
    connections = [line for line in (tmp_path / "calls").read_text().splitlines() if "connect(" in line]
    assert connections
    assert all("AF_UNIX" in line for line in connections)
