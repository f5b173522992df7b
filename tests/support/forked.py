"""Runs commands in forks of a process that has imported the libraries, as imports take most of their time."""

import io
import multiprocessing
import os
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import django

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


@contextmanager
def resident(env):
    """A fork that stays, and so imports Loadlight once. Gives the function that runs a command in it."""
    ours, theirs = _forks.Pipe()
    process = _forks.Process(target=_obey, args=(theirs, env))
    with theirs:
        process.start()

    def command(arguments, cwd, timeout):
        ours.send((arguments, cwd))
        if not ours.poll(timeout):
            process.kill()  # Its late answer would be taken for that of the next command.
            raise subprocess.TimeoutExpired(arguments, timeout)
        return ours.recv()

    with ours:
        try:
            yield command
        finally:
            process.kill()
            process.join()


def _obey(pipe, env):
    os.environ.clear()
    os.environ.update(env, DJANGO_SETTINGS_MODULE="etlapp.settings")
    django.setup()
    while True:
        arguments, cwd = pipe.recv()
        os.chdir(cwd)
        try:
            pipe.send(run_here(arguments))
        except Exception:
            pipe.send(subprocess.CompletedProcess(arguments, 1, "", traceback.format_exc()))


def run_here(arguments):
    status = 0
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with (
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.dispatch(arguments)
        except SystemExit as stop:
            status = stop.code
    if isinstance(status, str):
        err.write(status)
        status = 1
    return subprocess.CompletedProcess(arguments, status, *(s.buffer.getvalue().decode() for s in (out, err)))
