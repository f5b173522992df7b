"""Compares the ledger job's processor time with that of another version of Loadlight, in alternating runs."""

import argparse
import os
import statistics
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import psutil

from benchmarks.inputs import Ledger
from benchmarks.timing import LOADS, Measures, check_figures, set_up
from tests.support import ledger
from tests.support.installation import PROGRAM, Installation


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.versions", description=__doc__)
    parser.add_argument("other", type=Path, help="The loadlight command of the other version.")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    programs = {"other": [options.other.absolute()], "this": list(PROGRAM)}
    runs: dict[str, list[Measures]] = {name: [] for name in programs}
    with tempfile.TemporaryDirectory() as scratch:
        data = Ledger(Path(scratch), options.rows)
        for number in range(1, options.runs + 1):
            for name, program in programs.items():
                with redirect_stdout(None):  # The server's greeting.
                    runs[name].append(_measured(program, data))
                print(f"Run {number}, {name}: {runs[name][-1]['both']:.1f} s", file=sys.stderr)
    for load in (*LOADS, "both"):
        other, this = (statistics.median(run[load] for run in runs[name]) for name in programs)
        print(f"{load}: {this:.1f} s against {other:.1f} s, ratio {this / other:.2f}")


def _measured(program: list[str | Path], data: Ledger) -> Measures:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        loadlight = Installation(Path(folder), program)
        with loadlight.serving() as serve:
            set_up(loadlight, data, ledger.FLOW)
            for load in LOADS:
                before = processor_seconds(serve.pid)
                loadlight.ok("run", "load_ledger", "--file", data.file(load).path)
                seconds[load] = processor_seconds(serve.pid) - before
                check_figures("Loadlight", data.file(load), ledger.figures(loadlight))
    return seconds | {"both": sum(seconds.values())}


def processor_seconds(pid: int) -> float:
    """Of the server's processes, those that have ended among them, and the commands run so far."""
    server, own = psutil.Process(pid), os.times()
    times = [process.cpu_times() for process in (server, *server.children(recursive=True))]
    served = sum(each.user + each.system + each.children_user + each.children_system for each in times)
    return served + own.children_user + own.children_system


if __name__ == "__main__":
    main()
