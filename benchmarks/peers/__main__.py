"""Runs one peer, and prints its times without imports and its figures as JSON."""

import importlib
import json
import sys
import time
from pathlib import Path

import duckdb


def figures(ledger: duckdb.DuckDBPyRelation) -> dict[str, object]:
    counts = {"records": ledger.count("*").fetchall()[0][0]}
    for field in ("plan_actual", "document_type", "region", "country"):
        counts |= {
            f"{field}={value}": count for value, count in ledger.aggregate(f"{field}, count(*)").fetchall()
        }
    amounts = ledger.aggregate("currency, sum(amount)::DECIMAL(38, 3)::TEXT").fetchall()
    return {"counts": counts, "amount_by_currency": dict(amounts)}


def main(name: str, data: Path, folder: Path) -> None:
    peer, results = importlib.import_module(f"benchmarks.peers.with_{name}"), {}
    for load in ("initial", "delta"):
        start = time.perf_counter()
        peer.load(data / f"{load}.csv", data / "cost_centers.csv", folder)
        seconds = time.perf_counter() - start
        with duckdb.connect() as database:
            results[load] = {"seconds": seconds, "figures": figures(peer.ledger(database, folder))}
    print(json.dumps(results))


main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
