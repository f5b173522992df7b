"""The ledger job on Loadlight and its peers in turn, on the same files: python -m benchmarks.ledger

Every result is checked against the generator's figures. The peers need `pip install ".[benchmarks]"`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from etlapp.demo import make_ledger
from tests.support import ledger
from tests.support.installation import Installation

PEERS = ("dlt", "pandas", "duckdb")
LOADS = ("initial", "delta")
SAMPLE_SECONDS = 0.2


@dataclass
class Run:
    seconds: dict[str, float]
    peak_bytes: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, help="Use or keep the generated files in this folder.")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--peer-python", default=sys.executable, help="The Python that has the peers.")
    options = parser.parse_args()
    runs: dict[str, list[Run]] = {name: [] for name in ("loadlight", *options.peers)}
    with tempfile.TemporaryDirectory() as scratch:
        data = (options.data or Path(scratch)).resolve()
        if not (data / "expected.json").exists():
            make_ledger.write(data, options.rows, seed=1)
        for _ in range(options.runs):
            runs["loadlight"].append(_run_loadlight(data))
            for peer in options.peers:
                runs[peer].append(_run_peer(options.peer_python, peer, data))
    _report(runs)


def _run_loadlight(data: Path) -> Run:
    """From `loadlight run` to published data, with `serve` running."""
    with tempfile.TemporaryDirectory() as folder:
        loadlight, seconds = Installation(Path(folder)), {}
        with loadlight.serving() as serve, peak_memory(serve.pid) as peak:
            loadlight.apply(ledger.FLOW)
            loadlight.run("load_cost_centers", data / "cost_centers.csv")
            for load in LOADS:
                start = time.perf_counter()
                loadlight.ok("run", "load_ledger", "--file", data / f"{load}.csv")
                seconds[load] = time.perf_counter() - start
                _check("loadlight", data, load, ledger.figures(loadlight))
        return Run(seconds, peak[0])


def _run_peer(python: str, peer: str, data: Path) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.peers", peer, str(data), folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process, peak_memory(process.pid) as peak:
            results = json.loads(process.communicate()[0])
    for load in LOADS:
        _check(peer, data, load, results[load]["figures"])
    return Run({load: results[load]["seconds"] for load in LOADS}, peak[0])


def _check(name: str, data: Path, load: str, figures: object) -> None:
    if figures != json.loads((data / "expected.json").read_text())[f"after_{load}"]:
        sys.exit(f"{name} has wrong figures after the {load} load: {figures}")


@contextmanager
def peak_memory(pid: int) -> Iterator[list[int]]:
    """The resident memory of a process and all its descendants, summed."""
    peak, is_over, root = [0], threading.Event(), psutil.Process(pid)

    def watch() -> None:
        while not is_over.wait(SAMPLE_SECONDS):
            with suppress(psutil.NoSuchProcess):
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in [root, *root.children(True)]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        is_over.set()
        watcher.join()


def _report(runs: dict[str, list[Run]]) -> None:
    def median(name: str, load: str) -> float:
        return statistics.median(run.seconds[load] for run in runs[name])

    print(f"{'':10}{'initial':>10}{'ratio':>8}{'delta':>10}{'ratio':>8}{'peak':>10}")
    for name in runs:
        cells = [f"{median(name, x):8.1f} s{median(name, x) / median('loadlight', x):8.2f}" for x in LOADS]
        print(f"{name:10}{''.join(cells)}{max(run.peak_bytes for run in runs[name]) / 1e9:7.2f} GB")
    print("A ratio is the time over Loadlight's: above 1, Loadlight is faster.")


if __name__ == "__main__":
    main()
