"""Encrypted subscribers. The daemon's remote endpoint is on loopback here."""

import socket
import stat

import pytest
import zmq

import wearcam
from tests import support
from tests.support import DEMO, refusal, wait_for
from wearcam.bus.keys import use_key
from wearcam.daemon.config import BusConfig


@pytest.fixture
def remote(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
    (tmp_path / "config.toml").write_text(f'[bus]\nremote = "{address}"')
    return address


def test_only_listed_keys_get_anything_and_no_pictures(spawn, remote, home, tmp_path):
    assert "run wearcam keys" in refusal("run", DEMO, "--config", tmp_path / "config.toml")
    for name in ("laptop", "withdrawn"):
        support.wearcam("keys", name, cwd=tmp_path)
    assert "exists" in refusal("keys", "laptop", cwd=tmp_path)
    assert "cannot name a key" in refusal("keys", "../x", cwd=tmp_path)
    assert stat.S_IMODE((tmp_path / "laptop.key").stat().st_mode) == 0o600
    (home / "wearcam/keys/allowed/withdrawn.key").unlink()
    daemon = spawn("run", DEMO, "--loop", "--config", tmp_path / "config.toml")
    with zmq.Context() as context:
        context.linger = 0
        peers = {name: context.socket(zmq.SUB) for name in ("laptop", "withdrawn", "plain")}
        for name, peer in peers.items():
            if name != "plain":
                use_key(peer, tmp_path / f"{name}.key")
            peer.subscribe("")
            peer.connect(remote)
        with wearcam.subscribe(remote, key=tmp_path / "laptop.key") as events:
            wait_for(events, kind="grasp")
        assert {peers["laptop"].recv_multipart()[0] for _ in range(60)} <= {
            b"state",
            b"health",
            b"event.left",
            b"event.right",
        }
        assert not peers["withdrawn"].poll(0)
        assert not peers["plain"].poll(0)
        context.destroy()
    daemon.terminate()
    assert daemon.wait() == 0


def test_pictures_go_over_tcp_only_when_asked():
    assert BusConfig().withheld("tcp://127.0.0.1:1") == ["mask", "preview"]
    assert BusConfig(masks=True).withheld("tcp://127.0.0.1:1") == ["preview"]
