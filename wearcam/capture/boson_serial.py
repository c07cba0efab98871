"""The control side of a Boson, through flirpy, with the checks on replies that flirpy leaves out."""

import binascii
import re
from pathlib import Path

from wearcam.errors import WearcamError

FFC_NEVER, FFC_IMMINENT, FFC_RUNNING, FFC_DONE = range(4)
_START, _END = b"\x8e", b"\xae"
_FUNCTION_BYTES = slice(6, 10)
_REPLY_TIMEOUT_S = 0.2  # flirpy would wait 3 s for a silent camera

try:
    from flirpy.camera.boson import Boson
except ImportError:
    raise WearcamError("a Boson needs flirpy; in wearcam's folder run pip install '.[boson]'") from None


def _is_good_reply(packet: bytes, function: bytes) -> bool:
    body = re.sub(rb"\x9e([\x81\x91\xa1])", lambda escape: bytes([escape[1][0] + 0x0D]), packet)
    is_whole = len(body) >= 17 and binascii.crc_hqx(body[1:-3], 0x1D0F).to_bytes(2, "big") == body[-3:-1]
    return is_whole and body[_FUNCTION_BYTES] == function and body[10:14] == bytes(4)


class BosonControl(Boson):
    """For one thread. It never saves settings on the camera, and `grab` is not used: it gives no capture time."""

    def __init__(self, port: Path) -> None:
        super().__init__(port=str(port))  # left to itself, flirpy takes the first Boson that it finds
        self.conn.timeout = self.conn.write_timeout = _REPLY_TIMEOUT_S

    def send(self, packet: bytes) -> int:
        self._function = bytes(packet[_FUNCTION_BYTES])
        return super().send(packet)

    def receive(self, *_: object) -> bytes:
        # Every request has sequence number 0, so only its function tells a late reply from this one.
        for _attempt in range(4):
            data = self.conn.read_until(_END, 256)
            if not data:
                break
            if _is_good_reply(packet := _START + data.rpartition(_START)[2], self._function):
                return packet
        raise TimeoutError("the Boson gives no valid reply on its serial port; it may still be booting")
