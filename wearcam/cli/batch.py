"""Runs one job for each of many recordings, on every core, and goes on past a bad one."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

import click
from tqdm import tqdm

from wearcam.errors import WearcamError, cause_of

Result = TypeVar("Result")


def _attempt(job: Callable[[Path], Result], path: Path) -> tuple[Result | None, str | None]:
    try:
        return job(path), None
    except Exception as error:  # whatever is wrong with one recording costs only that one
        cause = cause_of(error)
        return None, cause if str(path) in cause else f"{path}: {cause}"


class Batch:
    def __init__(self) -> None:
        self._failures = 0

    def run(self, job: Callable[[Path], Result], paths: Sequence[Path], title: str) -> Iterator[tuple[Path, Result]]:
        """In the order given. `job` must be picklable."""
        with ExitStack() as stack:
            attempts: Iterator[tuple[Result | None, str | None]] = map(partial(_attempt, job), paths)
            if (workers := min(len(os.sched_getaffinity(0)), len(paths))) > 1:
                # Forked, since this process has no threads yet and the workers are spared the imports.
                pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
                stack.callback(pool.shutdown, cancel_futures=True)
                attempts = pool.map(partial(_attempt, job), paths)
            bar = tqdm(attempts, title, len(paths), leave=False, disable=True if len(paths) < 2 else None)
            for path, (result, problem) in zip(paths, bar, strict=True):
                if problem is None:
                    yield path, result
                else:
                    self._failures += 1
                    tqdm.write(f"wearcam: {problem}", sys.stderr)

    def finish(self, lacking: str | None = None) -> None:
        """Exit 2 if a recording failed, or else if `lacking` says why there is no result."""
        if self._failures:
            raise click.exceptions.Exit(2)
        if lacking:
            raise WearcamError(lacking)
