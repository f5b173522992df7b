"""Runs the ledger job on Loadlight and its peers in turn, and checks every result against the generator's
figures. The peers need: pip install ".[dev,benchmarks]"
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.inputs import Ledger
from benchmarks.report import described, report


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, metavar="CASE", help="%(choices)s")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, help="Keep the generated files in this folder, for later runs.")
    parser.add_argument("--peer-python", default=sys.executable, help="The Python that has the peers.")
    options = parser.parse_args()
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        data = Ledger((options.data or Path(scratch)).resolve(), options.rows)
        for number in range(1, options.runs + 1):
            for case in options.only:
                with redirect_stdout(None):  # The servers' greetings.
                    results = CASES[case](data, options.peer_python)
                for name, measures in results.items():
                    print(f"Run {number}, {name}: {described(measures)}", file=sys.stderr)
                    runs[name].append(measures)
    print(*report(runs, options.rows), sep="\n")


if __name__ == "__main__":
    main()
