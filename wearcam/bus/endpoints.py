"""Where the daemon's sockets are, and the checks that keep them private."""

import errno
import fcntl
import ipaddress
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wearcam.errors import WearcamError, cause_of

SERVICE_ENDPOINT = "ipc:///run/wearcam/events"
_IPC, _TCP = "ipc://", "tcp://"
_CONTROL_SUFFIX = ".control"
_MAX_SOCKET_PATH_BYTES = 107


def _private_folder() -> Path:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    folder = Path(runtime, "wearcam") if runtime else Path(f"/tmp/wearcam-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise WearcamError(f"cannot make {folder}: {cause_of(error)}; give --endpoint ipc://PATH") from None
    status = folder.lstat()
    if status.st_uid != os.getuid() or stat.S_IMODE(status.st_mode) & 0o022:
        raise WearcamError(f"other users can write to {folder}; remove it, or give --endpoint ipc://PATH")
    return folder


def user_endpoint() -> str:
    return f"{_IPC}{_private_folder() / 'events'}"


def find_endpoint() -> str:
    """This user's daemon if one is running, else the service if there is one."""
    own = user_endpoint()
    has_service = os.path.exists(Path(SERVICE_ENDPOINT.removeprefix(_IPC)).parent)
    return SERVICE_ENDPOINT if has_service and not is_served(own) else own


def control_endpoint(endpoint: str) -> str:
    """Always a local socket: beside an ipc endpoint, or in the user's folder for a TCP one."""
    if endpoint.startswith(_IPC):
        return endpoint + _CONTROL_SUFFIX
    return f"{_IPC}{_private_folder()}/tcp-{endpoint.rpartition(':')[2]}{_CONTROL_SUFFIX}"


def check_bindable(endpoint: str) -> None:
    if endpoint.startswith(_TCP):
        host, _, port = endpoint.removeprefix(_TCP).rpartition(":")
        try:
            is_local = ipaddress.IPv4Address(host).is_loopback
        except ValueError:
            is_local = False
        if not is_local or not port.isdecimal() or not 0 < int(port) < 65536:
            raise WearcamError(
                f"endpoint {endpoint}: it is not encrypted, so TCP stays on loopback; write tcp://127.0.0.1:PORT, or use bus.remote with wearcam keys"
            )
    elif not endpoint.startswith(_IPC) or endpoint.removeprefix(_IPC)[:1] in ("", "@", "*"):
        raise WearcamError(f"endpoint {endpoint}: write ipc://PATH or tcp://127.0.0.1:PORT")
    if len(os.fsencode(control_endpoint(endpoint).removeprefix(_IPC))) > _MAX_SOCKET_PATH_BYTES:
        raise WearcamError(f"endpoint {endpoint}: the path is too long for a socket; choose a shorter one")


def _knock(endpoint: str) -> int:
    """The error number of connecting to an ipc endpoint, or 0."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.setblocking(False)
        return probe.connect_ex(endpoint.removeprefix(_IPC))
    return errno.ENAMETOOLONG


def is_served(endpoint: str) -> bool:
    return _knock(endpoint if endpoint.startswith(_IPC) else control_endpoint(endpoint)) == 0


def check_reachable(endpoint: str) -> None:
    """ZeroMQ would retry a forbidden socket for ever, without a word."""
    if endpoint.startswith(_IPC) and _knock(endpoint) == errno.EACCES:
        raise WearcamError(f"no permission to use {endpoint}; for the service, join the group wearcam and log in again")


@contextmanager
def claimed(endpoint: str) -> Iterator[None]:
    """Hold an endpoint for binding. ZeroMQ deletes whatever is at an ipc path, even a live daemon's socket."""
    if not endpoint.startswith(_IPC):
        yield
        return
    path = Path(endpoint.removeprefix(_IPC))
    if os.path.lexists(path) and not path.is_socket():
        raise WearcamError(f"endpoint {endpoint}: {path} exists and is not a socket; choose another path")
    try:
        lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise WearcamError(f"endpoint {endpoint}: {cause_of(error)}; choose a folder that you can write to") from None
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = not is_served(endpoint)
        except BlockingIOError:
            is_free = False
        if not is_free:
            raise WearcamError(f"endpoint {endpoint} is in use by another daemon; stop it, or give another --endpoint")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
    finally:
        os.close(lock)
