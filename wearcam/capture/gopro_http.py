"""The HTTP side of a GoPro in webcam mode."""

import http.client
import json
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

API_PORT, LEGACY_PORT = 8080, 80
_RESOLUTIONS = {480: 4, 720: 7, 1080: 12}
_FIELDS_OF_VIEW = {"wide": 0, "narrow": 2, "superview": 3, "linear": 4}
_LEGACY_FIELDS_OF_VIEW = {"wide": 0, "narrow": 6, "superview": 3, "linear": 4}
_ERRORS = (
    "none",
    "set preset",
    "set window size",
    "exec stream",
    "shutter",
    "com timeout",
    "invalid parameter",
    "unavailable",
    "exit",
)
_KEEP_ALIVE_S = 3.0
_START_ATTEMPTS, _START_PAUSE_S = 3, 0.5
_MAX_REPLY_BYTES = 1 << 16
HEIGHTS_PX = tuple(_RESOLUTIONS)


class RefusedError(OSError):
    """The camera answered, but not with success."""

    def __init__(self, message: str, http_status: int) -> None:
        super().__init__(message)
        self.http_status = http_status


class GoProWebcam:
    def __init__(self, address: str) -> None:
        self._address, self._port = address, API_PORT

    def _get(self, path: str, timeout_s: float = 2) -> None:
        # http.client, because it takes no proxy from the environment and follows no redirect.
        with closing(http.client.HTTPConnection(self._address, self._port, timeout_s)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read(_MAX_REPLY_BYTES)
        if response.status != 200:
            raise RefusedError(
                f"the camera answers HTTP {response.status} to {path.partition('?')[0]}", response.status
            )
        with suppress(ValueError, AttributeError, TypeError):  # some answers are empty
            if code := json.loads(body.lower()).get("error"):
                raise RefusedError(
                    f"the camera reports the error '{_ERRORS[code] if 0 < code < len(_ERRORS) else code}'", 200
                )

    def _try(self, path: str, timeout_s: float = 2) -> None:
        with suppress(OSError, http.client.HTTPException):
            self._get(path, timeout_s)

    def _is_legacy(self) -> bool:
        """A HERO8 has only the older API."""
        try:
            self._get("/gopro/webcam/status")
        except ConnectionRefusedError:
            return True
        except RefusedError as error:
            return error.http_status == 404
        return False

    def _start(self, height_px: int, fov: str, udp_port: int) -> None:
        self._try("/gopro/camera/control/wired_usb?p=0")  # a HERO9 has no such command
        start = f"/gopro/webcam/start?res={_RESOLUTIONS[height_px]}&fov={_FIELDS_OF_VIEW[fov]}&port={udp_port}"
        # The status is not trusted, as it is wrong after plugging in. Stopping is valid in every state.
        for attempts_left in reversed(range(_START_ATTEMPTS)):
            self._try("/gopro/webcam/stop")
            time.sleep(_START_PAUSE_S * (_START_ATTEMPTS - 1 - attempts_left))  # starting too soon gives HTTP 500
            try:
                return self._get(start, timeout_s=5)
            except RefusedError as error:
                if error.http_status != 500:
                    raise
                if not attempts_left:
                    raise OSError(f"{error}; update its firmware, as HERO13 01.10.00 always does this") from None

    def _keep_alive(self, done: threading.Event) -> None:
        while not done.wait(_KEEP_ALIVE_S):
            self._try("/gopro/camera/keep_alive")

    @contextmanager
    def streaming(self, height_px: int, fov: str, udp_port: int) -> Iterator[None]:
        done = threading.Event()
        try:
            is_legacy = self._is_legacy()
            if is_legacy:
                self._port = LEGACY_PORT
                self._get(f"/gp/gpWebcam/START?res={height_px}", timeout_s=5)
                self._try(f"/gp/gpWebcam/SETTINGS?fov={_LEGACY_FIELDS_OF_VIEW[fov]}")
            else:
                self._start(height_px, fov, udp_port)
                threading.Thread(target=self._keep_alive, args=(done,), name="keep-alive", daemon=True).start()
        except (TimeoutError, ConnectionError):
            raise OSError("the camera does not answer; switch it on, since USB cannot wake it") from None
        try:
            yield
        finally:
            done.set()
            for path in ("/gp/gpWebcam/STOP",) if is_legacy else ("/gopro/webcam/stop", "/gopro/webcam/exit"):
                self._try(path, timeout_s=0.3)
