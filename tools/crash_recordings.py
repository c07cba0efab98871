"""Kills recorders and cuts their files at random moments, and checks that each recording opens with little lost.

A kill is a real SIGKILL. A power cut is simulated on top of it: all that was written after the last
completed sync is dropped from a random offset on, zero-filled, or replaced by garbage.
"""

import itertools
import multiprocessing
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

from wearcam.capture.pixels import Decoder
from wearcam.capture.settings import CameraSettings
from wearcam.recording import recorder
from wearcam.recording.format import segments
from wearcam.recording.reader import Recording
from wearcam.recording.space import Limits
from wearcam.vocabulary import NS_PER_S, ROLES

_FRAME_BYTES = 40_000
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__])


def _content(index: int) -> bytes:
    return index.to_bytes(4, "big") * (_FRAME_BYTES // 4)


def _record_for_ever(folder: Path, progress: Any) -> None:
    """`progress` gets the frames offered so far, and the segment number and size at the last completed sync."""
    real_sync = os.fdatasync

    def noted_sync(descriptor: int) -> None:
        size = os.fstat(descriptor).st_size
        real_sync(descriptor)
        progress[1] = int(Path(os.readlink(f"/proc/self/fd/{descriptor}")).stem[-5:]) << 40 | size

    os.fdatasync = noted_sync  # type: ignore[assignment]
    vars(recorder)["SEGMENT_NS"] = NS_PER_S  # so that many kills fall near a change of segment
    sink, packer, start_s = (
        recorder.Recorder(folder, {}, Limits(0, None), False),
        Decoder(CameraSettings()),
        time.monotonic(),
    )
    for index in itertools.count():
        time.sleep(max(start_s + index / 30 - time.monotonic(), 0))
        for role in ROLES:
            sink.add_packet(role, packer.packet(time.monotonic_ns(), "jpeg", _content(index)))
        progress[0] = index + 1


def _cut_power(folder: Path, synced_number: int, synced_bytes: int, rng: random.Random) -> None:
    for number, path in segments(folder).items():
        if number >= synced_number:
            content = path.read_bytes()
            kept = rng.randint(synced_bytes if number == synced_number else 0, len(content))
            tail = rng.choice([b"", bytes(rng.randint(1, 99_999)), rng.randbytes(rng.randint(1, 99_999))])
            path.write_bytes(content[:kept] + tail)


def lost_s(seed: int) -> float:
    """One kill, followed in every other case by a power cut."""
    rng, progress = random.Random(seed), _PROCESSES.Array("q", 2, lock=False)
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "recording")
        process = _PROCESSES.Process(target=_record_for_ever, args=(folder, progress))
        process.start()
        while not progress[1] and process.is_alive():
            time.sleep(0.01)
        time.sleep(rng.uniform(0.2, 2.5))
        process.kill()
        process.join()
        if seed % 2:
            _cut_power(folder, progress[1] >> 40, progress[1] % (1 << 40), rng)
        recording, counts = Recording(folder), []
        for role in ROLES:
            stored = [each.content for each in recording.stored(role)]
            if stored != [_content(index) for index in range(len(stored))]:
                raise AssertionError(f"seed {seed}: {role} has a gap or a wrong frame")
            counts.append(len(stored))
    return (progress[0] - min(counts)) / 30


@click.command()
@click.option("--count", default=200, show_default=True)
def main(count: int) -> None:
    with ThreadPoolExecutor(4) as pool:
        losses_s = sorted(pool.map(lost_s, range(count)))
    click.echo(f"{count} recordings opened. Lost: median {losses_s[count // 2]:.2f} s, most {losses_s[-1]:.2f} s")
    raise SystemExit(losses_s[-1] > 1)


if __name__ == "__main__":
    main()
