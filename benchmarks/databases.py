"""The ledger job from PostgreSQL to PostgreSQL, on Loadlight and on dlt, with the figures of both checked."""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.memory import peak_memory
from tests.support.installation import PROGRAM, Installation
from tests.support.ledger_databases import LedgerDatabases
from tests.support.servers import Postgres

ROOT = Path(__file__).resolve().parents[1]


def measure(data: Path, peer_python: str) -> dict[str, dict[str, float]]:
    """For each, the seconds of "initial" and "delta", and "peak_bytes" without the database server's."""
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        return {
            "Loadlight": _loadlight(LedgerDatabases(postgres, data), Path(folder)),
            "dlt": _dlt(LedgerDatabases(postgres, data), Path(folder) / "dlt", peer_python),
        }


def _loadlight(databases: LedgerDatabases, folder: Path) -> dict[str, float]:
    """From `loadlight run` to published data, with `serve` running."""
    loadlight, seconds = Installation(folder, PROGRAM), {}
    with loadlight.serving() as serve, peak_memory(serve.pid) as peak:
        loadlight.apply(databases.flow())
        loadlight.ok("run", "load_cost_centers")
        for load in databases.loads():
            start = time.perf_counter()
            loadlight.ok("run", "load_ledger")
            seconds[load] = time.perf_counter() - start
    return seconds | {"peak_bytes": peak[0]}


def _dlt(databases: LedgerDatabases, folder: Path, python: str) -> dict[str, float]:
    seconds, peaks = {}, []
    target = databases.target.replace("@", ":unused@")  # dlt insists on a password.
    for load in databases.loads():
        command = [
            python,
            "-m",
            "benchmarks.peers.with_dlt_databases",
            load,
            databases.source,
            target,
            folder,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as run, peak_memory(run.pid) as peak:
            printed = run.communicate()[0]
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        seconds[load] = float(printed)
        peaks += peak
    return seconds | {"peak_bytes": max(peaks)}
