import asyncio
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import msgpack
import pytest
import zmq

import wearcam
from tests.support import until
from wearcam.bus import client, control
from wearcam.bus.endpoints import user_endpoint
from wearcam.bus.messages import Event, HandNow, Snapshot
from wearcam.bus.server import BusServer
from wearcam.errors import WearcamError

GRASP = Event("run", 1, "left", "grasp", 1, "active", None, None, None, 0.9, 1.0, 1.2, 0)


def snapshot(event):
    return Snapshot(event.run_id, 2.0, 0, HandNow(event, "active", 0.9), HandNow(None, "unknown", None))


@pytest.fixture
def server(endpoint):
    with BusServer(endpoint, "run") as bus:
        yield bus


@pytest.fixture
def events(server, endpoint, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_S", 60)
    with wearcam.subscribe(endpoint) as subscription:
        until(lambda: server.poll(dict) or server.is_wanted("state"))
        yield subscription


def test_a_late_joiner_learns_the_current_state_and_what_it_missed(server, endpoint):
    server.publish(replace(GRASP, seq=5))
    with wearcam.subscribe(endpoint) as late:
        assert until(lambda: server.poll(dict) or late.receive(0.01)) == replace(GRASP, seq=5, missed=4)


def test_repeats_are_yielded_once(server, events):
    for message in (GRASP, snapshot(GRASP), GRASP, replace(GRASP, seq=2)):
        server.publish(message)
    assert [events.receive(5).seq, events.receive(5).seq] == [1, 2]


def test_a_stalled_subscriber_never_blocks_the_daemon_and_is_told_of_the_gap(server, events):
    for seq in range(1, 30_001):
        server.publish(replace(GRASP, seq=seq))
    received = []
    while not received or received[-1].seq < 30_000:
        server.publish(snapshot(replace(GRASP, seq=30_000)))
        received += filter(None, [events.receive(0.05)])
    assert len(received) < 30_000
    assert len(received) + sum(event.missed for event in received) == 30_000


def test_silence_makes_a_hand_unknown_until_the_daemon_speaks_again(server, events, monkeypatch):
    monkeypatch.setattr(client, "SILENCE_S", 0.2)
    server.publish(GRASP)
    assert events.receive(5) == GRASP
    assert {(event.state, event.reason) for event in (events.receive(5), events.receive(5))} == {("unknown", "lost")}
    server.publish(snapshot(GRASP))
    assert events.receive(5) == GRASP


def test_a_restarted_daemon_is_followed(server, events):
    for event in (replace(GRASP, seq=7), replace(GRASP, run_id="next")):
        server.publish(event)
    assert [(each.run_id, each.seq) for each in (events.receive(5), events.receive(5))] == [("run", 7), ("next", 1)]


def test_asyncio(server, events):
    async def first():
        asyncio.get_running_loop().call_later(0.05, server.publish, GRASP)
        async for event in events:
            return event

    assert asyncio.run(first()) == GRASP


def test_the_sockets_are_private_and_removed_afterwards():
    endpoint = user_endpoint()
    paths = [Path(endpoint.removeprefix("ipc://") + suffix) for suffix in ("", ".control")]
    with BusServer(endpoint, "run"):
        assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o600]
    assert not any(path.exists() for path in paths)


def test_an_endpoint_that_another_daemon_holds_is_left_to_it(server, events, endpoint):
    with pytest.raises(WearcamError, match="in use by another daemon"):
        BusServer(endpoint, "second")
    with wearcam.subscribe(endpoint) as newcomer:
        assert until(lambda: server.publish(GRASP) or server.poll(dict) or newcomer.receive(0.01)) == GRASP


def test_a_file_or_another_programs_socket_is_not_deleted(home):
    (home / "notes").write_text("precious")
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(home / "other"))
        other.listen()
        for name, cause in (("notes", "is not a socket"), ("other", "in use")):
            with pytest.raises(WearcamError, match=cause):
                BusServer(f"ipc://{home / name}", "run")
    assert (home / "notes").read_text() == "precious"
    assert (home / "other").is_socket()


def test_a_dead_daemons_socket_is_taken_over(home, endpoint):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(home / "events"))
    with BusServer(endpoint, "run") as server, wearcam.subscribe(endpoint) as events:
        assert until(lambda: server.publish(GRASP) or server.poll(dict) or events.receive(0.01)) == GRASP


@pytest.mark.parametrize(
    "address", ["tcp://*:5556", "tcp://0.0.0.0:5556", "ipc://@open", "events", "ipc:///" + "x" * 120]
)
def test_endpoints_that_are_open_to_all_or_malformed_are_refused(address):
    with pytest.raises(WearcamError, match="endpoint"):
        BusServer(address, "run")


@pytest.mark.parametrize(
    "garbage", [b"", b"\xc1", b"status", msgpack.packb([1]), msgpack.packb({1: 2}), b"\x91" * 5000]
)
def test_garbage_on_the_control_socket_gets_an_answer(server, endpoint, garbage):
    with zmq.Context() as context, context.socket(zmq.REQ) as asker:
        asker.connect(endpoint + ".control")
        asker.send(garbage)
        until(lambda: server.poll(dict) or asker.poll(10))
        assert "msgpack map" in msgpack.unpackb(asker.recv())["error"]


def test_a_busy_daemon_is_waited_for(server, endpoint, monkeypatch):
    monkeypatch.setattr(control, "_USUAL_WAIT_S", 0)
    with ThreadPoolExecutor() as thread:
        reply = thread.submit(control.request, "status", endpoint)
        time.sleep(0.5)
        until(lambda: server.poll(lambda _: {"health": "well"}) or reply.done())
    assert reply.result()["health"] == "well"


def test_a_stuck_daemon_is_not_called_absent(server, endpoint):
    with pytest.raises(WearcamError, match="busy or stuck, and may yet carry out pause"):
        control.request("pause", endpoint, timeout_s=0.1)
