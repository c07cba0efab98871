"""`wearcam run`, with nets and a disk that misbehave while a file of that fault's name is in a folder."""

import errno
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from wearcam.cli import main
from wearcam.perception.runtime import Net

FLAGS = Path(sys.argv.pop(1))
run_net, sync = Net.__call__, os.fdatasync


def _net(net: Net, *inputs: np.ndarray) -> list[np.ndarray]:
    while (FLAGS / "net hangs").exists():
        time.sleep(0.02)
    outputs = run_net(net, *inputs)
    return [each * np.nan for each in outputs] if (FLAGS / "net gives NaN").exists() else outputs


def _sync(descriptor: Any) -> None:
    while (FLAGS / "slow disk").exists():
        time.sleep(0.02)
    if (FLAGS / "full disk").exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    sync(descriptor)


Net.__call__, os.fdatasync = _net, _sync  # type: ignore[method-assign, assignment]
main()
