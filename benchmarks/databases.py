"""The ledger job from PostgreSQL to PostgreSQL, with its figures checked: python -m benchmarks.databases"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.ledger import peak_memory
from tests.support import ledger_databases
from tests.support.installation import Installation
from tests.support.servers import Postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        loadlight = Installation(Path(folder))
        with loadlight.serving() as serve, peak_memory(serve.pid) as peak:
            seconds = ledger_databases.run_job(loadlight, postgres, rows)
    print(f"initial {seconds['initial']:.1f} s, delta {seconds['delta']:.1f} s, peak {peak[0] / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
