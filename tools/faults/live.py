"""A daemon in its own process under faults from several sides at once, and the rules that it must keep."""

import contextlib
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import av
import msgpack
import psutil
import zmq

import wearcam
from tools.faults.cameras import BLINDING, JpegCamera, UdpCamera
from tools.faults.usage import usage
from wearcam.bus.control import request
from wearcam.bus.messages import unpack
from wearcam.cli.demo import DEMO_RECORDING
from wearcam.errors import WearcamError
from wearcam.vocabulary import HANDS, ROLES

_NOTICE_S = 1.7  # a freeze takes a second to tell, and a hand keeps its state for half a second more
_SLACK_S = 0.15
_FAULT_S = (1.0, 3.5)
_GIVE_UP_S = 20
_HALTING = ("suspended", "net hangs")
_SYSTEM_FAULTS = (*_HALTING, "net gives NaN", "slow disk", "full disk")
_PEER_FAULTS = ("subscriber stalls", "subscriber floods", "subscriber dies", "garbage requests")


class Trial:
    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._seed, self._endpoint = folder, seed, f"ipc://{folder}/events"
        self.injected: Counter[str] = Counter()
        self.problems: list[str] = []
        self.recoveries_s: list[float] = []
        self.blind_ticks = 0
        self._blind: dict[str, list[tuple[float, float, str]]] = defaultdict(list)  # wall-clock spans, and the fault
        self._halted_s, self._is_halted = 0.0, False
        self._resumed_s: list[float] = []  # on the wall clock; a freeze can be noticed only from then on
        self._ended, self._context = threading.Event(), zmq.Context()
        self._context.linger = 0
        pictures = {
            role: [
                frame.to_ndarray(format="bgr24") for frame in av.open(DEMO_RECORDING / f"{role}.mp4").decode(video=0)
            ][90:250]
            for role in ROLES
        }
        self._cameras: dict[str, Any] = {
            role: (UdpCamera if role == "right" else JpegCamera)(pictures[role], random.Random(f"{seed} {role}"))
            for role in ROLES
        }
        (folder / "flags").mkdir()
        (folder / "config.toml").write_text('state_dir = "state"\nevent_log = true')
        options = [f"--{role}={camera.url}" for role, camera in self._cameras.items()]
        command = [
            sys.executable,
            "-m",
            "tools.faults.patient",
            folder / "flags",
            "run",
            "--config",
            folder / "config.toml",
        ]
        with (folder / "log").open("w") as log:
            self._daemon = psutil.Popen(
                [*command, "--endpoint", self._endpoint, *options], stderr=log, stdout=subprocess.DEVNULL
            )

    def _ask(self, command: str, **arguments: Any) -> dict[str, Any]:
        return request(command, self._endpoint, _GIVE_UP_S, **arguments)["health"]

    def _await(self, what: str, has_recovered: Callable[[dict[str, Any]], bool]) -> float | None:
        """The time that it took. None if the whole daemon was halted meanwhile."""
        start_s = time.monotonic()
        while not has_recovered(self._ask("status")):
            if time.monotonic() > start_s + _GIVE_UP_S:
                self.problems.append(f"no recovery from {what}")
                break
            time.sleep(0.1)
        return None if self._is_halted or self._halted_s > start_s else time.monotonic() - start_s

    def _camera_fault(self, role: str, rng: random.Random) -> str:
        camera = self._cameras[role]
        with camera.failing(fault := rng.choice(camera.faults)):
            start_s = time.time()
            time.sleep(rng.uniform(*_FAULT_S))
            self._blind[role] += [(start_s + _NOTICE_S, time.time() - _SLACK_S, fault)] * (fault in BLINDING)

        def works(health: dict[str, Any]) -> bool:
            return health["cameras"][role]["status"] == "ok" and (health["cameras"][role]["age_s"] or 0) < 0.3

        if (recovery_s := self._await(f"{role} camera {fault}", works)) is not None:
            self.recoveries_s.append(recovery_s)
        return fault

    @contextlib.contextmanager
    def _system_failing(self, fault: str) -> Iterator[None]:
        self._is_halted, flag = fault in _HALTING, self._folder / "flags" / fault
        self._daemon.send_signal(signal.SIGSTOP) if fault == "suspended" else flag.touch()
        yield
        self._daemon.send_signal(signal.SIGCONT) if fault == "suspended" else flag.unlink()
        self._resumed_s += [time.time()] * self._is_halted
        self._halted_s, self._is_halted = time.monotonic() if self._is_halted else self._halted_s, False

    def _system_fault(self, rng: random.Random) -> str:
        with self._system_failing(fault := rng.choice(_SYSTEM_FAULTS)):
            time.sleep(rng.uniform(*_FAULT_S))
        time.sleep(rng.uniform(3, 6))
        self._keep_recording()
        return fault

    def _keep_recording(self) -> None:
        if not (self._ask("status")["recording"] or {}).get("active"):
            self._ask("record", name=str(time.time_ns()))

    def _peer_fault(self, rng: random.Random) -> str:
        fault = rng.choice(_PEER_FAULTS)
        is_request = fault == "garbage requests"
        with self._context.socket(zmq.DEALER if is_request else zmq.XSUB) as peer, contextlib.suppress(zmq.Again):
            peer.rcvhwm, peer.sndtimeo = 1, 200
            peer.connect(self._endpoint + ".control" * is_request)
            if not is_request:
                peer.send(b"\1")
            for _ in range(500 if is_request or fault == "subscriber floods" else 0):
                odd = {
                    "command": rng.choice(["mark", "load_model", "record", None, 7]),
                    "name": rng.choice([[], "../x", 1e999]),
                    "kind": {},
                }
                peer.send(
                    rng.choice([rng.randbytes(rng.randrange(60)), msgpack.packb(odd), b"\x91" * 3000])
                    if is_request
                    else b"\1" + rng.randbytes(3)
                )
            time.sleep(0.05 if fault == "subscriber dies" else rng.uniform(*_FAULT_S))
        time.sleep(rng.uniform(2, 5))
        return fault

    def _follow_events(self) -> None:
        last = dict.fromkeys(HANDS, 0)
        with wearcam.subscribe(self._endpoint) as events:
            while not self._ended.is_set():
                if (event := events.receive(0.2)) and event.seq != last[event.hand]:
                    if event.seq != last[event.hand] + 1 + event.missed:
                        self.problems.append(f"a gap that the client was not told of, before {event}")
                    last[event.hand] = event.seq

    def _follow_states(self) -> list[tuple[float, str, bool]]:
        seen: list[tuple[float, str, bool]] = []
        with self._context.socket(zmq.SUB) as socket:
            socket.subscribe("state")
            socket.connect(self._endpoint)
            while not self._ended.is_set():
                for state in [unpack(socket.recv_multipart()[1])] if socket.poll(200) else ():
                    for hand in HANDS:
                        said = {state[hand]["provisional"], (state[hand]["event"] or {}).get("state", "unknown")}
                        seen.append((state["unix_ns"] / 1e9, hand, said != {"unknown"}))
        return seen

    def _inject_for(self, seconds: float, round_number: int) -> None:
        def lane(name: str, inject: Callable[[random.Random], str]) -> None:
            rng = random.Random(f"{self._seed} {round_number} {name}")
            while time.monotonic() < end_s:
                self.injected[inject(rng)] += 1
                time.sleep(rng.uniform(0.2, 1.2))

        end_s = time.monotonic() + seconds
        lanes = {"system": self._system_fault, "peer": self._peer_fault}
        lanes |= {role: partial(self._camera_fault, role) for role in ROLES}
        with ThreadPoolExecutor(len(lanes)) as pool:
            list(pool.map(lane, lanes, lanes.values()))

    def _usage(self) -> dict[str, float]:
        """The least over a second, once all is well again."""
        self._await("all faults", lambda health: all(camera["status"] == "ok" for camera in health["cameras"].values()))
        self._keep_recording()
        samples = []
        for _ in range(10):
            time.sleep(0.15)
            samples.append(usage(self._daemon))
        return {name: min(sample[name] for sample in samples[5:]) for name in samples[0]}

    def _check_afterwards(self, states: list[tuple[float, str, bool]]) -> None:
        for t_s, hand, is_known in states:
            if any(-_SLACK_S < t_s - resumed_s < _NOTICE_S for resumed_s in self._resumed_s):
                continue
            faults = [
                f"{role} {fault} for {t_s - start_s + _NOTICE_S:.2f} s"
                for role in (hand, "head")
                for start_s, end_s, fault in self._blind[role]
                if start_s < t_s < end_s
            ]
            if len(faults) == 2:
                self.blind_ticks += 1
                self.problems += [f"a state for the {hand} hand, with {' and '.join(faults)}"] * is_known
        for folder in (self._folder / "state/recordings").iterdir():
            try:
                recording = wearcam.Recording(folder)
                recording.events()
                if recording.duration_s > _GIVE_UP_S and not any(True for _ in recording.pictures("left")):
                    self.problems.append(f"{folder} holds no picture")
            except WearcamError as error:
                self.problems.append(str(error))
        self.problems += ["a traceback in the log"] * ("Traceback" in (self._folder / "log").read_text())

    def run(self, warm_up_s: float, seconds: float) -> dict[str, float]:
        """Returns how much the daemon grew after its warm-up."""
        with ThreadPoolExecutor(2) as pool:
            events, states = pool.submit(self._follow_events), pool.submit(self._follow_states)
            try:
                self._usage()
                self._inject_for(warm_up_s, 0)
                before = self._usage()
                self._inject_for(seconds, 1)
                growth = {name: value - before[name] for name, value in self._usage().items()}
                self._daemon.terminate()
                self.problems += [
                    f"the daemon exited with {status}" for status in [self._daemon.wait(_GIVE_UP_S)] if status
                ]
            finally:
                self._ended.set()
                with contextlib.suppress(psutil.NoSuchProcess):
                    self._daemon.kill()
                for camera in self._cameras.values():
                    camera.stopping.set() if isinstance(camera, UdpCamera) else camera.server_close()
        events.result()
        self._check_afterwards(states.result())
        return growth | {"log lines": len((self._folder / "log").read_text().splitlines())}
