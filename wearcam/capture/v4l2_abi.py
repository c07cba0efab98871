"""The part of linux/videodev2.h that wearcam uses, under the kernel's own names."""

import ctypes
from ctypes import Structure, c_char, c_int32, c_long, c_uint32, c_ulong

CAP_VIDEO_CAPTURE, CAP_STREAMING = 0x1, 0x4000000
BUF_TYPE_VIDEO_CAPTURE = MEMORY_MMAP = FRMSIZE_TYPE_DISCRETE = FRMIVAL_TYPE_DISCRETE = 1
BUF_FLAG_ERROR, BUF_FLAG_TIMESTAMP_MONOTONIC = 0x40, 0x2000
CID_EXPOSURE_AUTO, CID_EXPOSURE_ABSOLUTE, CID_EXPOSURE_AUTO_PRIORITY = 0x9A0901, 0x9A0902, 0x9A0903
EXPOSURE_MANUAL, EXPOSURE_APERTURE_PRIORITY = 1, 3


def _words(names: str) -> list[tuple[str, type[c_uint32]]]:
    return [(name, c_uint32) for name in names.split()]


class Capability(Structure):
    _fields_ = (
        ("driver", c_char * 16),
        ("card", c_char * 32),
        ("bus_info", c_char * 32),
        *_words("version capabilities device_caps"),
        ("reserved", c_uint32 * 3),
    )


class Fmtdesc(Structure):
    _fields_ = (
        *_words("index type flags"),
        ("description", c_char * 32),
        *_words("pixelformat"),
        ("reserved", c_uint32 * 4),
    )


class Frmsizeenum(Structure):
    """`size` is width and height, or the minimum, maximum and step of each."""

    _fields_ = (*_words("index pixel_format type"), ("size", c_uint32 * 6), ("reserved", c_uint32 * 2))


class Frmivalenum(Structure):
    _fields_ = (*_words("index pixel_format width height type numerator denominator"), ("reserved", c_uint32 * 6))


class Format(Structure):
    # The union after `type` holds pointers, so it is aligned like one.
    _fields_ = (
        *_words("type"),
        ("_align", c_ulong * 0),
        *_words("width height pixelformat field bytesperline"),
        ("rest", c_uint32 * 45),
    )


class Streamparm(Structure):
    _fields_ = (*_words("type capability capturemode numerator denominator"), ("rest", c_uint32 * 46))


class Requestbuffers(Structure):
    _fields_ = _words("count type memory capabilities flags")


class Buffer(Structure):
    _fields_ = (
        *_words("index type bytesused flags field"),
        ("tv_sec", c_long),
        ("tv_usec", c_long),
        ("timecode", c_uint32 * 4),
        *_words("sequence memory"),
        ("offset", c_ulong),
        *_words("length reserved2 request_fd"),
    )


class Control(Structure):
    _fields_ = (("id", c_uint32), ("value", c_int32))


def _request(number: int, argument: type, direction: int = 3) -> int:
    return direction << 30 | ctypes.sizeof(argument) << 16 | ord("V") << 8 | number


QUERYCAP = _request(0, Capability, direction=2)
ENUM_FMT = _request(2, Fmtdesc)
G_FMT = _request(4, Format)
S_FMT = _request(5, Format)
REQBUFS = _request(8, Requestbuffers)
QUERYBUF = _request(9, Buffer)
QBUF = _request(15, Buffer)
DQBUF = _request(17, Buffer)
STREAMON = _request(18, c_uint32, direction=1)
S_PARM = _request(22, Streamparm)
S_CTRL = _request(28, Control)
ENUM_FRAMESIZES = _request(74, Frmsizeenum)
ENUM_FRAMEINTERVALS = _request(75, Frmivalenum)
