"""Runs a wearcam command in a fork of a process that has done the importing, which spares each call a second."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from wearcam.cli import main
from wearcam.cli.record import record

_COMMANDS = {"wearcam": main, "wearcam-record": record}
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")  # wearcam would set these too late


def _command(argv, environment, cwd, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for descriptor, output in enumerate(outputs, 1):
        os.dup2(output.fileno(), descriptor)
    sys.argv = argv
    _COMMANDS[argv[0]](prog_name=argv[0])


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, argv, cwd=None, stderr=subprocess.PIPE):
        readers, writers = zip(*(_CONTEXT.Pipe(duplex=False) for _ in range(2)), strict=True)
        outputs = writers[0], writers[stderr != subprocess.STDOUT]
        self._process = _CONTEXT.Process(target=_command, args=(argv, dict(os.environ), cwd or os.getcwd(), outputs))
        self._process.start()
        self.kill, self.terminate = self._process.kill, self._process.terminate
        self.stdout, self.stderr = (os.fdopen(os.dup(reader.fileno())) for reader in readers)
        for end in readers + writers:
            end.close()

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def communicate(self):
        errors = ThreadPoolExecutor().submit(self.stderr.read)
        return self.stdout.read(), errors.result()
