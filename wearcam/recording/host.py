"""What a log or recording must say of this computer for its dates to be trusted."""

import ctypes
import os
import time
from pathlib import Path

_TIME_ERROR = 5  # adjtimex's answer while nothing disciplines the clock
_TIMEX_BYTES = 512


def clock_is_synchronised() -> bool:
    # A zeroed request only reads.
    return 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) < _TIME_ERROR


def clock_facts() -> dict[str, object]:
    time.tzset()  # the zone may have been changed since the start
    return {
        "time_zone": os.environ.get("TZ")
        or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2]
        or time.tzname[0],
        "utc_offset_s": time.localtime().tm_gmtoff,
        "clock_synchronised": clock_is_synchronised(),
    }


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
