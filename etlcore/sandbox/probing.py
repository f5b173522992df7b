"""Finds the isolation that is really in force: a routine's process and an extractor's try each thing."""

import json
import os
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.messages import MessageLog
from etlcore.sandbox.routine_process import RoutineProcess, RunInfo

Attempts = dict[str, tuple[str, str]]  # By what it is called: an action and its target.

_FLOW = Flow.model_validate({"transformations": {"probe": {"source": "", "target": ""}}})
_CODE = """from etlcore.sandbox.child.attempts import attempt
def convert(value, ctx):
    return attempt(value)
"""


def probe(secrets: Mapping[str, Path]) -> list[dict[str, Any]]:
    """`secrets` are existing files, by what to call them. The network is tried on listeners opened here."""
    closed = _on_files(secrets) | _on_worker()
    with (
        _open_to_extractors() as for_extractors,
        RoutineProcess() as routine,
        RoutineProcess(has_network=True) as extractor,
    ):
        attempts = closed | for_extractors
        outcomes = zip(attempts, _outcomes(routine, attempts), _outcomes(extractor, attempts), strict=True)
    return [
        {
            "what": what,
            "routine": of_routine,
            "extractor": of_extractor,
            "is_for_extractors": what in for_extractors,
            "is_gap": "allowed" in ([of_routine] if what in for_extractors else [of_routine, of_extractor]),
        }
        for what, of_routine, of_extractor in outcomes
    ]


def _on_files(secrets: Mapping[str, Path]) -> Attempts:
    attempts = {
        f"{verb} {name}": (action, str(path))
        for name, path in secrets.items()
        for verb, action in (("Read", "read"), ("Change", "write"))
    }
    return attempts | {
        "Change Loadlight's code": ("write", __file__),
        "Change the Python environment": ("write", pa.__file__),
    }


def _on_worker() -> Attempts:
    return {
        "Read the worker's environment": ("read", f"/proc/{os.getpid()}/environ"),
        "Read the worker's memory": ("read", f"/proc/{os.getpid()}/mem"),
        "Signal the worker": ("signal", str(os.getpid())),
    }


@contextmanager
def _open_to_extractors() -> Iterator[Attempts]:
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        Path(folder, "file").touch()
        yield {
            "Read the user's other files": ("read", f"{folder}/file"),
            "Connect by TCP": ("tcp", str(tcp.getsockname()[1])),
            "Connect by UDP": ("udp", str(udp.getsockname()[1])),
            "Connect to a Unix socket": ("unix", unix.getsockname()),
        }


def _outcomes(process: RoutineProcess, attempts: Attempts) -> list[str]:
    routines = process.open_package(_FLOW, "probe", RunInfo(0, 0), {}, MessageLog())
    asked = pa.array([json.dumps(attempt) for attempt in attempts.values()])
    return routines.run_on_values(("conversions", "probe", "input"), _CODE, "convert", asked)[0].to_pylist()
