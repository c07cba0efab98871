"""Runs a wearcam command in a fork of a process that has done the importing, which spares each call a second."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_STREAMS = ("stdout", "stderr")
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["wearcam.cli", "wearcam.daemon.loop", "wearcam.learning.training", "wearcam.web.report_page", "onnxruntime"]
)
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")  # wearcam would set these too late


def _command(arguments, environment, cwd, outputs):
    from wearcam.cli import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, name in enumerate(_STREAMS, 1):
        os.dup2(os.open(Path(outputs, name), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["wearcam", *arguments]
    main(prog_name="wearcam")


def run_forked(arguments, cwd=None):
    with tempfile.TemporaryDirectory() as outputs:
        process = _CONTEXT.Process(target=_command, args=(arguments, dict(os.environ), cwd or os.getcwd(), outputs))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(Path(outputs, name).read_text() for name in _STREAMS)
        )
