"""Runs manage.py in a fork of a process that has imported the libraries, as imports take most of its time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from etlapp import cli

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preloaded", __name__])


def run(arguments, env, cwd, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("out", "err")]
        process = _forks.Process(target=_command, args=(arguments, env, cwd, outputs))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        texts = [output.read_text(encoding="utf-8") for output in outputs]
    return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


def _command(arguments, env, cwd, outputs):
    for descriptor, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = ["manage.py", *arguments]
    cli.main(with_djangos_commands=True)
