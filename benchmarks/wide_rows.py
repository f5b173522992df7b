"""The peak memory of wide rows on each of their ways, as they load, change and change again."""

import csv
import hashlib
import random
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.memory import peak_memory
from benchmarks.timing import Measures
from tests.support.installation import PROGRAM, Installation
from tests.support.servers import Postgres

_ROUNDS = 3
_STORES = ("first", "onward", "reworked", "grouped", "unpacked", "fetched")
_PASS_ON = "def {0}_routine({1}_package, ctx):\n    return {1}_package[{1}_package.id >= 0]\n"
_FIELD_ROUTINE = "def rule(source_fields, ctx):\n    return source_fields.f0.lower()\n"


@dataclass(frozen=True)
class Shape:
    rows: int
    fields: int
    cell_bytes: int
    changed_rows: int

    @property
    def names(self) -> list[str]:
        return [f"f{number}" for number in range(self.fields)]

    def records(self, round_: int) -> Iterator[list[str]]:
        """Random texts, which do not compress, in an order that is not the key's."""
        for key in random.Random(round_).sample(range(self.rows), self.rows):
            seed = f"{key}/{round_ if key < self.changed_rows else 0}"
            text = random.Random(seed).randbytes(self.fields * self.cell_bytes // 2).hex()
            yield [
                str(key),
                *(text[at : at + self.cell_bytes] for at in range(0, len(text), self.cell_bytes)),
            ]


SHAPES = {
    "300 fields": Shape(100_000, 299, 10, 100_000),
    "rows of 10 KB": Shape(20_000, 1, 10_000, 20_000),
    "rows of 1 MB": Shape(300, 1, 1_000_000, 1),
}


def measure(shape: Shape) -> dict[str, Measures]:
    """One server runs all the loads, so what it keeps of one counts for the next."""
    peaks: dict[str, Measures] = {}
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        loadlight, url = Installation(Path(folder), PROGRAM), postgres.new_database()
        loadlight.ok("setup")
        with loadlight.serving() as serve, psycopg.connect(url, autocommit=True) as database:
            database.execute(f"CREATE TABLE origin (id int, {', '.join(f'{n} text' for n in shape.names)})")
            flow = _flow(shape, url)
            loadlight.apply(flow)
            for round_ in range(_ROUNDS):
                expected = _deliver(shape, round_, loadlight.folder, database)
                for load in flow["loads"]:
                    with peak_memory(serve.pid) as peak:
                        loadlight.ok("run", load)
                    earlier = peaks.get(load, {}).get("peak_bytes", 0)
                    peaks[load] = {"peak_bytes": max(earlier, peak[0])}
                _check(shape, expected, loadlight, database)
    return peaks


def _flow(shape: Shape, url: str) -> dict[str, Any]:
    fields = {"id": "int"} | dict.fromkeys(shape.names, "text")
    keyed, direct = {"key": ["id"], "fields": fields}, {name: name for name in fields}
    routines = {
        "start_routine": _PASS_ON.format("start", "source"),
        "rules": direct | {"f0": {"routine": _FIELD_ROUTINE}},
        "end_routine": _PASS_ON.format("end", "result"),
    }
    ways: dict[str, tuple[str, str, dict[str, Any]]] = {
        "from_csv": ("csv_file", "first", {}),
        "onward_delta": ("first", "onward", {"mode": "delta"}),
        "through_routines": ("csv_file", "reworked", {}),
        "by_semantic_key": ("csv_file", "grouped", {"semantic_key": ["id"]}),
        "from_parquet": ("parquet_file", "unpacked", {}),
        "from_postgresql": ("origin", "fetched", {}),
        "into_postgresql": ("first", "mart", {"mode": "delta"}),
        "into_csv": ("first", "export", {}),
    }
    return {
        "connections": {"other": {"url": url}},
        "sources": {
            "csv_file": {"type": "file", "path": "in.csv", "fields": fields},
            "parquet_file": {"type": "file", "path": "in.parquet", "fields": fields},
            "origin": {"type": "sql", "connection": "other", "table": "origin", **keyed},
        },
        "stores": {name: {"type": "standard", **keyed} for name in _STORES},
        "destinations": {
            "mart": {"type": "sql", "connection": "other", "table": "mart", **keyed},
            "export": {"type": "file", "path": "out.csv", "fields": fields},
        },
        "transformations": {
            f"to_{target}": {"source": source, "target": target}
            | (routines if target == "reworked" else {"rules": direct})
            for source, target, _ in ways.values()
        },
        "loads": {
            name: {"transformation": f"to_{target}", **more} for name, (_, target, more) in ways.items()
        },
    }


def _deliver(shape: Shape, round_: int, folder: Path, database: psycopg.Connection[Any]) -> dict[str, str]:
    """Fills the three sources, and gives the digest of each key's row."""
    expected = {}
    with (folder / "in.csv").open("w") as file:
        print("id", *shape.names, sep=",", file=file)
        for record in shape.records(round_):
            print(",".join(record), file=file)
            expected[record[0]] = _digest(record[1:])
    types = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(shape.names, pa.string()))
    rows = pyarrow.csv.read_csv(folder / "in.csv", pyarrow.csv.ReadOptions(block_size=2**24), None, types)
    pq.write_table(rows, folder / "in.parquet")
    database.execute("TRUNCATE origin")
    with (
        database.cursor().copy("COPY origin FROM STDIN (FORMAT csv, HEADER)") as copy,
        (folder / "in.csv").open("rb") as lines,
    ):
        while block := lines.read(2**20):
            copy.write(block)
    return expected


def _check(
    shape: Shape, expected: dict[str, str], loadlight: Installation, database: psycopg.Connection[Any]
) -> None:
    digests = f"SELECT id::text, md5({' || '.join(shape.names)}) FROM"
    found = {store: dict(loadlight.query(f"{digests} {store}")) for store in _STORES}
    found["mart"] = dict(database.execute(f"{digests} mart").fetchall())
    csv.field_size_limit(max(csv.field_size_limit(), shape.cell_bytes))
    with (loadlight.folder / "out.csv").open() as file:
        found["export"] = {row[0]: _digest(row[1:]) for row in csv.reader(file) if row[0] != "id"}
    if wrong := [name for name, rows in found.items() if rows != expected]:
        sys.exit(f"These targets have wrong rows: {', '.join(wrong)}")


def _digest(cells: list[str]) -> str:
    return hashlib.md5("".join(cells).encode()).hexdigest()
