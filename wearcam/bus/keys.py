"""CURVE keys for subscribers on other computers."""

import os
import re
from pathlib import Path

import zmq
import zmq.auth

from wearcam.errors import WearcamError, cause_of

ALLOWED = "allowed"  # a folder of public keys, one for each subscriber
_SERVER = "server"


def make_keys(folder: Path, name: str, out: Path) -> None:
    """Allow a new subscriber, and write the one file that it needs. The daemon's own key is made at first use."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise WearcamError(f"{name!r} cannot name a key; use letters, digits, dots and hyphens")
    if (allowed := folder / ALLOWED / f"{name}.key").exists():
        raise WearcamError(f"{allowed} exists; choose another name, or delete that file to withdraw the key")
    previous_umask = os.umask(0o027)  # the service reads them through its group
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(0o750 if folder.parent.stat().st_mode & 0o2000 else 0o700, exist_ok=True)
        allowed.parent.mkdir(exist_ok=True)
        if not (folder / f"{_SERVER}.key_secret").exists():
            zmq.auth.create_certificates(folder, _SERVER)
        public, secret = (key.decode() for key in zmq.curve_keypair())
        os.umask(0o077)
        with out.open("x") as file:
            file.write(f"server {server_keys(folder)[0].decode()}\npublic {public}\nsecret {secret}\n")
        os.umask(0o027)
        allowed.write_text(f'curve\n    public-key = "{public}"\n')
    finally:
        os.umask(previous_umask)


def server_keys(folder: Path) -> tuple[bytes, bytes]:
    try:
        public, secret = zmq.auth.load_certificate(folder / f"{_SERVER}.key_secret")
    except (OSError, ValueError):
        public = secret = None  # type: ignore[assignment]
    if not secret:
        raise WearcamError(f"bus.remote needs keys, and {folder} has none that can be read; run wearcam keys NAME")
    return public, secret


def use_key(socket: zmq.Socket, path: Path) -> None:
    try:
        keys = dict(line.split() for line in path.read_text().splitlines() if line.strip())
        socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = (
            keys[name].encode() for name in ("server", "public", "secret")
        )
    except (OSError, ValueError, KeyError, zmq.ZMQError) as error:
        cause = cause_of(error) if isinstance(error, OSError) else "not a key"
        raise WearcamError(f"{path}: {cause}; give the file that wearcam keys wrote") from None
