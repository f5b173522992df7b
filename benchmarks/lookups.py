"""Items that look up their headers: what a change of 1% costs, in time, disk and memory."""

import argparse
import statistics
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import duckdb
import psutil

from benchmarks.memory import peak_memory
from benchmarks.timing import Measures
from tests.support.installation import PROGRAM, Installation
from tests.support.programs import wait_until

_ITEMS_OF_A_HEADER = 4
_ROUNDS = 5
_AMOUNT = "dec(15,2)"
_ITEM = {"doc": "char(10)", "item": "numc(3)", "material": "char(8)", "quantity": "int", "amount": _AMOUNT}
_HEADER = {"doc": "char(10)", "customer": "char(8)", "region": "char(4)"}
_CUBE = {"region": "char(4)", "material": "char(8)", "quantity": "int", "amount": "dec(20,2)"}
_TARGETS = {
    "cube": {"type": "cube", "key": ["region", "material"], "fields": _CUBE},
    "standard": {"type": "standard", "key": ["doc", "item"], "fields": _ITEM | _HEADER},
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.lookups", description=__doc__)
    parser.add_argument(
        "--other", type=Path, help="The loadlight command of a version that follows no lookups."
    )
    parser.add_argument("--items", type=int, default=2_000_000)
    parser.add_argument(
        "--ten-times", action="store_true", help="Also compare the memory at ten times the size."
    )
    parser.add_argument("--only", choices=list(_TARGETS))
    options = parser.parse_args()
    for target in [options.only] if options.only else _TARGETS:
        own = _measured(list(PROGRAM), target, options.items)
        _say(target, "1% of the headers against the first load", own["headers"], own["full"], "s")
        if "again" in own:
            _say(
                target,
                "the same against a full load into the filled store",
                own["headers"],
                own["again"],
                "s",
            )
        if options.other:
            other = _measured([options.other.absolute()], target, options.items, follows=False)
            _say(target, "1% of the items against the other version", own["items"], other["items"], "s")
            _say(target, "the first load against the other version", own["full"], other["full"], "s")
            _say(target, "the home against the other version", own["home"], other["home"], "MB")
        if options.ten_times:
            large = _measured(list(PROGRAM), target, 10 * options.items)
            _say(target, "memory at ten times the size", large["memory"], own["memory"], "MB")


def _say(target: str, what: str, value: float, base: float, unit: str) -> None:
    print(f"{target}, {what}: {value:,.2f} {unit} / {base:,.2f} {unit} = {value / base:.2f}", flush=True)


def _flow(target: str, follows: bool) -> dict[str, object]:
    stores = {
        "items": {"type": "standard", "key": ["doc", "item"], "fields": _ITEM},
        "headers": {"type": "standard", "key": ["doc"], "fields": _HEADER},
    }
    fields = {"items": _ITEM, "headers": _HEADER}
    rules = {
        name: name if name in _ITEM else f"LOOKUP(headers.{name}, doc)" for name in _TARGETS[target]["fields"]
    }
    copies = {
        name: {"source": f"{name}_file", "target": name, "rules": {f: f for f in own}}
        for name, own in fields.items()
    }
    onward = {"transformation": "onward", "mode": "delta"} | ({"lookups": "follow"} if follows else {})
    again = {"again": {"transformation": "onward"}} if target == "standard" else {}
    return {
        "sources": {f"{name}_file": {"type": "file", "fields": own} for name, own in fields.items()},
        "stores": stores | {"result": _TARGETS[target]},
        "transformations": copies | {"onward": {"source": "items", "target": "result", "rules": rules}},
        "loads": {name: {"transformation": name} for name in fields} | {"onward": onward} | again,
    }


class _Data:
    """DuckDB keeps the present rows, and so knows the right totals."""

    def __init__(self, folder: Path, items: int) -> None:
        self._folder, self._database = folder, duckdb.connect(folder / "data.duckdb")
        doc = "lpad(({})::VARCHAR, 10, '0')"
        self._database.execute(f"""
            CREATE TABLE headers AS SELECT {doc.format("range")} AS doc,
            'C' || hash(range) % 50000 AS customer,
                'R' || hash(range, 1) % 20 AS region FROM range({items // _ITEMS_OF_A_HEADER});
            CREATE TABLE items AS SELECT {doc.format(f"range // {_ITEMS_OF_A_HEADER}")} AS doc,
                lpad((range % {_ITEMS_OF_A_HEADER} + 1)::VARCHAR, 3, '0') AS item,
                'M' || hash(range) % 2000 AS material,
                (hash(range, 2) % 100)::INTEGER AS quantity,
                (hash(range, 3) % 1000000 * 0.01)::DECIMAL(15, 2) AS amount
            FROM range({items})""")

    def file(self, table: str, round_: int | None = None) -> Path:
        """All rows, or one in a hundred after they have changed, spread over the whole table."""
        chosen = "true"
        if round_ is not None:
            chosen = f"hash(doc{', item' if table == 'items' else ''}) % 100 = {round_}"
            change = "amount = amount + 1" if table == "items" else "region = 'N' || right(region, 1)"
            self._database.execute(f"UPDATE {table} SET {change} WHERE {chosen}")
        path = self._folder / f"{table}-{round_}.csv"
        self._database.execute(f"COPY (FROM {table} WHERE {chosen}) TO '{path}'")
        return path

    def check(self, loadlight: Installation) -> None:
        sql = "SELECT region, sum(amount)::VARCHAR FROM {} GROUP BY 1 ORDER BY 1"
        if (
            loadlight.query(sql.format("result"))
            != self._database.execute(sql.format("items JOIN headers USING (doc)")).fetchall()
        ):
            sys.exit("The target has wrong totals.")


def _measured(program: list[str | Path], target: str, items: int, follows: bool = True) -> Measures:
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(None):  # The server's greeting.
        loadlight, data = Installation(Path(scratch, "site"), program), _Data(Path(scratch), items)
        with loadlight.serving() as serve:
            loadlight.apply(_flow(target, follows))
            for table in ("headers", "items"):
                loadlight.ok("run", table, "--file", data.file(table))
            with peak_memory(serve.pid) as peak:
                found = {"full": _onward(loadlight), "items": _rounds(loadlight, data, "items")}
                found["home"] = (
                    sum(each.stat().st_size for each in loadlight.home.rglob("*") if each.is_file()) / 1e6
                )
                if follows:
                    found["headers"] = _rounds(loadlight, data, "headers")
            data.check(loadlight)
            if follows and target == "standard":
                loadlight.ok("run", "headers", "--file", data.file("headers", _ROUNDS))
                found["again"] = _onward(loadlight, "again")
                data.check(loadlight)
    return found | {"memory": peak[0] / 1e6}


def _rounds(loadlight: Installation, data: _Data, table: str) -> float:
    seconds = []
    for round_ in range(_ROUNDS):
        loadlight.ok("run", table, "--file", data.file(table, round_))
        seconds.append(_onward(loadlight))
    return statistics.median(seconds)


def _onward(loadlight: Installation, load: str = "onward") -> float:
    """From the start of the request to its end, and so without the start of the command."""
    wait_until(lambda: psutil.cpu_percent(0.2) < 25, "a quiet machine")
    request = loadlight.run(load)
    if request["light"] != "green":
        sys.exit(f"The request is {request['light']}: {request['messages']}")
    return request["seconds"]


if __name__ == "__main__":
    main()
