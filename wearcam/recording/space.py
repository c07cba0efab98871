"""How much more may be recorded."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from wearcam.errors import WearcamError, cause_of

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    min_free_bytes: int
    quota_bytes: int | None  # for all the recordings in one folder together


class Allowance:
    def __init__(self, recording: Path, limits: Limits) -> None:
        self._limits = limits
        self._disk = next(folder for folder in (recording, *recording.absolute().parents) if folder.exists())
        earlier = recording.absolute().parent.glob("*/segment-*.mcap") if limits.quota_bytes else ()
        self._earlier_bytes = sum(path.stat().st_size for path in earlier)

    def left(self, written_bytes: int) -> tuple[int, str]:
        """The bytes that are left, and what to say when there are none."""
        floor, quota = self._limits.min_free_bytes, self._limits.quota_bytes
        options = [
            (
                shutil.disk_usage(self._disk).free - floor,
                f"the disk is down to its floor of {floor // MB} MB free (recording.min_free_mb)",
            )
        ]
        if quota:
            options.append(
                (
                    quota - self._earlier_bytes - written_bytes,
                    f"the recordings have used their quota of {quota // MB} MB (recording.quota_mb)",
                )
            )
        return min(options)


def check_new_recording(folder: Path, limits: Limits) -> None:
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise WearcamError(f"{folder} is not an empty folder; name a new one, as nothing is ever overwritten")
        left_bytes, cause = Allowance(folder, limits).left(0)
    except OSError as error:
        raise WearcamError(f"{folder}: {cause_of(error)}; name a folder that you can write to") from None
    if left_bytes <= 0:
        raise WearcamError(f"cannot record: {cause}; make room, or change that setting")
