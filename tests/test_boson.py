import binascii
import os
import select
import threading
import tty

import cv2
import numpy as np
import pytest

from tests.fake_machine import Driver
from tests.support import frames_of, packets_of, source
from wearcam.capture import boson
from wearcam.errors import WearcamError

pytest.importorskip("flirpy", reason="needs the boson extra")
from wearcam.capture.boson_serial import FFC_DONE, FFC_NEVER, FFC_RUNNING, BosonControl

SERIAL, PART_NUMBER, RUN_FFC, FFC_STATE = 0x02, 0x04, 0x07, 0x0C


def reply(function, data, status=0):
    body = bytes(5) + (0x50000 + function).to_bytes(4, "big") + status.to_bytes(4, "big") + data
    body += binascii.crc_hqx(body, 0x1D0F).to_bytes(2, "big")
    return (
        b"\x8e"
        + body.replace(b"\x9e", b"\x9e\x91").replace(b"\x8e", b"\x9e\x81").replace(b"\xae", b"\x9e\xa1")
        + b"\xae"
    )


class SerialSide:
    """The camera's end of a pty."""

    def __init__(self):
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.port, self.requests, self.ffc_state = os.ttyname(self._theirs), [], FFC_DONE
        self.spoil = lambda packet: packet
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        while not self._done.is_set():
            if select.select([self._ours], [], [], 0.02)[0]:
                self.requests.append(request := os.read(self._ours, 99))
                data = {
                    SERIAL: b"\0\x8e\x9e\xae",
                    PART_NUMBER: b"20320A050-6PAAX".ljust(20, b"\0"),
                    FFC_STATE: bytes([0, self.ffc_state]),
                }
                os.write(self._ours, self.spoil(reply(request[9], data.get(request[9], b""))))

    def close(self):
        self._done.set()
        self._thread.join()
        os.close(self._ours)
        os.close(self._theirs)


@pytest.fixture
def serial_side():
    side = SerialSide()
    yield side
    side.close()


@pytest.fixture
def plug(machine, serial_side):
    def plug_in(pictures, height=256):
        driver = Driver(
            [picture.tobytes() for picture in pictures], [("NV12", 640, 512, 60), ("Y16 ", 320, height, 60)]
        )
        machine.plug_camera("1-1", 0, Driver([]))
        machine.plug_camera("1-3", 2, driver, vendor="09cb", idProduct="4007", serial="1234")
        machine.link("dev/ttyACM0", serial_side.port)
        machine.link(
            f"sys/class/tty/{os.path.basename(serial_side.port)}", machine.write("sys/devices/usb1/1-3/interface/tty")
        )
        return source("boson:", "thermal")

    return plug_in


def counts(seed, height=256):
    return np.random.default_rng(seed).integers(20_000, 22_000, (height, 320), np.uint16)


def stored(camera, count):
    return [
        cv2.imdecode(np.frombuffer(each.load(), np.uint8), cv2.IMREAD_UNCHANGED)
        for each in packets_of(camera, count + 1)[1:]
    ]


def test_requests_are_well_formed_and_replies_unescaped(serial_side):
    with BosonControl(serial_side.port) as control:
        control.do_ffc()
        assert control.get_camera_serial() == 0x8E9EAE
        control.get_part_number()
        control.get_ffc_state()
    assert serial_side.requests[0] == bytes.fromhex("8e 00 00000000 00050007 ffffffff c97f ae")
    # flirpy does not escape the checksum, so only requests that need no escaping may be used.
    assert not any(set(request[1:-1]) & {0x8E, 0x9E, 0xAE} for request in serial_side.requests)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda _: b"",
        lambda packet: packet[:15] + b"\1" + packet[16:],
        lambda _: reply(FFC_STATE, b"\0\0", status=0x161),
    ],
)
def test_silence_a_bad_checksum_and_an_error_status_are_errors(serial_side, spoil):
    serial_side.spoil = spoil
    with BosonControl(serial_side.port) as control, pytest.raises(TimeoutError, match="no valid reply"):
        control.get_ffc_state()


def test_a_late_reply_does_not_pass_for_the_next(serial_side):
    serial_side.spoil = lambda packet: reply(SERIAL, bytes(4)) + packet
    with BosonControl(serial_side.port) as control:
        assert control.get_ffc_state() == FFC_DONE


def test_counts_are_kept_whole_and_telemetry_rows_are_cut(plug):
    pictures = [counts(seed, 258) for seed in range(2)]
    np.testing.assert_array_equal(stored(plug(pictures, 258), 2), [picture[:256] for picture in pictures])


def test_real_frames_are_stored_losslessly(plug, data):
    pictures = [
        cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(data.glob("devices/boson-raw/*raw16_[01].tiff"))
    ]
    np.testing.assert_array_equal(stored(plug(pictures), 2), pictures)


def test_a_camera_that_has_never_closed_its_shutter_is_told_to(plug, serial_side):
    serial_side.ffc_state = FFC_NEVER
    frames_of(plug([counts(0)]), 1)
    assert [request[9] for request in serial_side.requests] == [SERIAL, PART_NUMBER, FFC_STATE, RUN_FFC]


def test_a_shutter_freeze_is_no_fault_and_is_not_stored(plug, serial_side, monkeypatch):
    monkeypatch.setattr(boson, "_MAX_SHUTTER_NS", 100_000_000)
    camera = plug([counts(0)] * 12 + [counts(1)])
    serial_side.ffc_state = FFC_RUNNING
    np.testing.assert_array_equal(stored(camera, 2), [counts(0), counts(1)])
    serial_side.ffc_state = FFC_DONE
    with pytest.raises(OSError, match="the shutter is not the cause"):
        frames_of(camera, 12)


def test_an_absent_camera_and_a_wrong_role(plug):
    plug([counts(0)])
    with pytest.raises(OSError, match="not plugged in"):
        frames_of(source("boson:9999", "thermal"), 1)
    with pytest.raises(WearcamError, match="cannot be the head camera"):
        source("boson:")
