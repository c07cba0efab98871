"""Reading files within limits, and writing them so that a failure or a mistake loses nothing."""

import csv
import io
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from wearcam.errors import WearcamError, cause_of

# A spreadsheet would run a text that begins like a formula, so it is written after an apostrophe.
_FORMULA, _GUARD = re.compile(r"^(?='*\s*[=+\-@])"), re.compile(r"^'(?='*\s*[=+\-@])")


def read_at_most(path: Path, limit_mb: int) -> bytes:
    """Raises `ValueError` for a larger file, before reading any of it."""
    if not stat.S_ISREG((status := path.stat()).st_mode):
        raise ValueError("not a plain file")
    if status.st_size > limit_mb << 20:
        raise ValueError(f"larger than the limit of {limit_mb} MB")
    return path.read_bytes()


def write_whole(path: Path, content: bytes) -> None:
    """In one step, and onto the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if path.exists():
                    shutil.copymode(path, draft)  # what its owner made private stays so
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WearcamError(f"{path}: {cause_of(error)}; check that you can write there") from None


def keep_earlier(path: Path) -> None:
    """If the file exists, copy it to NAME-before-N."""
    if path.is_file():
        copies = (path.with_stem(f"{path.stem}-before-{number}") for number in itertools.count(1))
        shutil.copy2(path, next(copy for copy in copies if not copy.exists()))


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    guarded = ([_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(guarded)
    return text.getvalue()


def unguarded(cell: str) -> str:
    """The text that `csv_text` was given."""
    return _GUARD.sub("", cell, 1)


def sync_folder(folder: Path) -> None:
    """Make a new name in the folder as durable as the data behind it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
