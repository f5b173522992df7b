"""One timed and checked run, of Loadlight or of a peer."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.inputs import Figures, Input, Ledger
from benchmarks.memory import peak_memory
from tests.support import ledger
from tests.support.installation import PROGRAM, Installation
from tests.support.programs import wait_until

Measures = dict[str, float]
LOADS = ("initial", "delta")


@contextmanager
def serving(data: Ledger, flow: str = ledger.FLOW) -> Iterator[tuple[Installation, list[int]]]:
    """A new home on the embedded default with the cost centers loaded, and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        loadlight = Installation(Path(folder), PROGRAM)
        with loadlight.serving() as serve, peak_memory(serve.pid) as peak:
            set_up(loadlight, data, flow)
            yield loadlight, peak


def set_up(loadlight: Installation, data: Ledger, flow: str) -> None:
    loadlight.apply(flow)
    loadlight.run("load_cost_centers", data.folder / "cost_centers.csv")
    wait_until(lambda: psutil.cpu_percent(0.2) < 25, "a quiet machine")


def timed(loadlight: Installation, *arguments: object) -> float:
    start = time.perf_counter()
    loadlight.ok(*arguments)
    return time.perf_counter() - start


def timed_load(loadlight: Installation, file: Input) -> float:
    """From the start of `loadlight run` to published data."""
    seconds = timed(loadlight, "run", "load_ledger", "--file", file.path)
    if file.expected:
        check_figures("Loadlight", file, ledger.figures(loadlight))
    return seconds


def run_peer(python: str, peer: str, data: Ledger) -> Measures:
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.peers", peer, str(data.folder), folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process, peak_memory(process.pid) as peak:
            results = json.loads(process.communicate()[0])
    for load in LOADS:
        check_figures(peer, data.file(load), results[load]["figures"])
    return {load: results[load]["seconds"] for load in LOADS} | {"peak_bytes": peak[0]}


def check_figures(name: str, file: Input, figures: Figures) -> None:
    if figures != file.expected:
        sys.exit(f"{name} has wrong figures after {file.path.name}: {figures}")
