"""Loads a clean CSV as it is, where reading has its largest share: against another version, and at ten
times the size.
"""

import argparse
import random
import statistics
import sys
import tempfile
from contextlib import redirect_stdout
from decimal import Decimal
from pathlib import Path

from benchmarks.memory import peak_memory
from benchmarks.versions import processor_seconds
from tests.support.installation import PROGRAM, Installation

FIELDS = {"doc": "char(10)", "item": "int", "day": "date", "account": "char(10)", "text": "text"}
FIELDS |= {"currency": "char(3)", "quantity": "int", "amount": "dec(15,2)"}
FLOW = {
    "sources": {"file": {"type": "file", "fields": FIELDS}},
    "stores": {"items": {"type": "append", "fields": FIELDS}},
    "transformations": {"t": {"source": "file", "target": "items", "rules": {each: each for each in FIELDS}}},
    "loads": {"l": {"transformation": "t"}},
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.plain_csv", description=__doc__)
    parser.add_argument("other", type=Path, help="The loadlight command of the other version.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "items.csv")
        total, ratios = _write(path, options.rows), []
        for number in range(1, options.runs + 1):
            other, _ = _measured([options.other.absolute()], path, total)
            this, peak = _measured(list(PROGRAM), path, total)
            ratios.append(this / other)
            print(f"Run {number}: {this:.2f} s against {other:.2f} s", file=sys.stderr)
        print(f"Processor time, median of the runs' ratios: {statistics.median(ratios):.2f}")
        _, larger = _measured(list(PROGRAM), path, _write(path, 10 * options.rows))
        print(f"Peak memory: {peak / 1e9:.2f} GB, and {larger / 1e9:.2f} GB at ten times the size")


def _write(path: Path, rows: int) -> Decimal:
    chance, total = random.Random(1), 0
    with path.open("w") as file:
        print(*FIELDS, sep=",", file=file)
        for row in range(rows):
            cents, text = chance.randrange(-99_999, 999_999), ("Rent", "", "Power and water")[row % 7 % 3]
            start = f"{100_000 + row // 3},{row % 3 + 1},2024-03-{row % 28 + 1:02},{400_000 + row % 901}"
            file.write(f"{start},{text},EUR,{row % 50 + 1},{cents / 100:.2f}\n")
            total += cents
    return Decimal(total).scaleb(-2)


def _measured(program: list[str | Path], path: Path, total: Decimal) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):  # The server's greeting.
        loadlight = Installation(Path(folder), program)
        with loadlight.serving() as serve, peak_memory(serve.pid) as peak:
            loadlight.apply(FLOW)
            loadlight.run("l", ",".join(FIELDS) + "\n1,1,2023-01-01,1,,EUR,1,0\n")  # The worker's imports.
            before = processor_seconds(serve.pid)
            loadlight.ok("run", "l", "--file", path)
            seconds = processor_seconds(serve.pid) - before
            if loadlight.query("SELECT sum(amount) FROM items") != [(str(total),)]:
                sys.exit("The store has a wrong total.")
    return seconds, peak[0]


if __name__ == "__main__":
    main()
