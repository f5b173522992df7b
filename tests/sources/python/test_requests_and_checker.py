import csv
import io
import json
import re
import sqlite3
import textwrap
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from etlapp.loads.models import LoadRequest, PointerMove
from etlapp.loads.requests import lifecycle
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

FIELDS = {"ID": "int", "AMOUNT": "dec(9,2)"}


def flow(source, **load):
    return {
        "sources": {"feed": {"fields": FIELDS} | source},
        "stores": {"kept": {"type": "standard", "key": ["ID"], "fields": FIELDS}},
        "transformations": {"move": {"source": "feed", "target": "kept", "rules": {n: n for n in FIELDS}}},
        "loads": {"fill": {"transformation": "move"} | load},
    }


def extractor(code, **settings):
    return {"type": "python", "extractor": textwrap.dedent(code)} | settings


def change(path, sql):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def check(live, *arguments):
    return json.loads(live.command("check-source", "feed", "--json", *arguments).stdout)


def values(result):
    return [row["values"] for row in result["rows"]]


def test_an_extractor_loads_deltas_and_the_checker_moves_no_pointer(live):
    code = """
        from sqlalchemy import text
        def present(ctx):
            return ctx.connection.scalar(text("SELECT max(id) FROM sales"))
        def extract(ctx):
            ctx.monitor.info(f"{len(ctx.read('kept'))} kept, simulation {ctx.simulation}")
            query = text("SELECT * FROM sales WHERE id > :after AND id <= :up_to")
            yield from ctx.connection.execute(query, {"after": ctx.delta_from or 0, "up_to": ctx.delta_to})
    """
    erp = live.folder / "erp.db"
    change(erp, "CREATE TABLE sales (id, amount); INSERT INTO sales VALUES (1, '10.50'), (2, 'ten')")
    source = extractor(code, connection="erp", delta={"type": "number", "lower": 0})
    live.apply(
        flow(source, mode="delta", on_error="continue")
        | {"connections": {"erp": {"url": f"sqlite:///{erp}"}}}
    )
    assert "has no pointer yet" in live.refused("check-source", "feed", "--mode", "delta")

    init = live.run("fill")
    assert (init["light"], init["records"]["written"], init["records"]["rejected"]) == ("green", 1, 1)
    assert live.query("SELECT * FROM fill__errors") == [("2", "ten")]

    change(erp, "INSERT INTO sales VALUES (3, 30)")
    checked = check(live, "--mode", "delta")
    assert (values(checked), checked["delta_from"], checked["delta_to"]) == ([["3", "30.00"]], "2", "3")
    assert checked["messages"][0]["text"] == "1 kept, simulation True"
    assert (LoadRequest.objects.count(), PointerMove.objects.count()) == (1, 1)

    assert live.run("fill")["records"]["read"] == 1
    assert live.query("SELECT * FROM kept ORDER BY ID") == [("1", "10.50"), ("3", "30.00")]
    assert values(check(live, "--mode", "repeat")) == [["3", "30.00"]]
    assert values(check(live, "--mode", "delta", "--pointer", "1")) == [["2", "ten"], ["3", "30.00"]]


def test_an_abort_after_some_packages_terminates_the_request_and_leaves_nothing(live):
    code = """
        def extract(ctx):
            yield from ({"ID": number, "AMOUNT": 1} for number in range(4))
            raise Abort("The period is closed")
    """
    live.apply(flow(extractor(code), package_size=2))
    request = live.run("fill")
    assert (request["state"], request["records"]["read"]) == ("terminated", 4)
    assert [message["text"] for message in request["messages"]] == ["The period is closed"]
    assert live.query("SELECT * FROM kept") == []


def test_cancelling_a_request_ends_its_extractor(live):
    folder = live.folder / "started"
    folder.mkdir()
    code = f"""
        import os, pathlib, time
        def extract(ctx):
            pathlib.Path({str(folder)!r}, str(os.getpid())).touch()
            time.sleep(600)
            yield {{}}
    """
    live.apply(flow(extractor(code), routine_seconds=900))
    request = lifecycle.start_request("fill", "dana")
    [started] = wait_until(lambda: list(folder.iterdir()), "the extractor")
    live.ok("cancel", request.pk)
    wait_until(lambda: not psutil.pid_exists(int(started.name)), "the end of the extractor")
    assert live.show(request.pk)["state"] == "cancelled"


def test_the_checker_shows_a_files_selected_and_rejected_rows_in_packages(live):
    live.write("sales.csv", "ID;AMOUNT\n1;1,50\n2;2,50\n3;x\n4;4,50\n5;5,50\n6;6,50\n7;7,50\n8;8,50\n")
    live.apply(flow({"type": "file", "path": "sales.csv"}))
    selections = ["--select", "id=2..9", "--select", "ID!=4"]
    done = live.command("check-source", "feed", *selections, "--package-size", 2, "--packages", 2)
    rows = list(csv.reader(io.StringIO(done.stdout)))
    assert [row[:2] + row[3:5] for row in rows[1:]] == [
        ["1", "1", "2", "2.50"],
        ["1", "2", "3", "x"],
        ["2", "1", "5", "5.50"],
        ["2", "2", "6", "6.50"],
    ]
    assert 'Field AMOUNT: "x" is not a number' in rows[2][5]
    assert "4 selected, 1 of them rejected, 2 filtered. It may have more." in done.stderr
    assert done.returncode == 1
    assert "7 selected, 1 of them rejected, 1 filtered. That is all." in live.refused(
        "check-source", "feed", "--select", "AMOUNT>=2"
    )
    assert 'Did you mean "AMOUNT"' in live.refused("check-source", "feed", "--select", "AMOUNTS=1")
    assert "up to 1,000,000 records" in live.refused("check-source", "feed", "--packages", 10**6)
    assert not LoadRequest.objects.exists()


def test_the_checker_leaves_a_trigger_log_as_it_was(live):
    erp = live.folder / "erp.db"
    change(
        erp, "CREATE TABLE sales (id INTEGER PRIMARY KEY, amount); INSERT INTO sales VALUES (1, 10), (2, 20)"
    )
    delta = {"type": "trigger", "read_deleted": True}
    source = {"type": "sql", "connection": "erp", "table": "sales", "key": ["ID"], "delta": delta}
    live.apply(flow(source, mode="delta") | {"connections": {"erp": {"url": f"sqlite:///{erp}"}}})
    before = dump(erp)
    assert values(check(live, "--mode", "init")) == [["1", "10.00"], ["2", "20.00"]]
    assert dump(erp) == before

    live.run("fill")
    change(erp, "UPDATE sales SET amount = 11 WHERE id = 1; DELETE FROM sales WHERE id = 2")
    before = dump(erp)
    checked = check(live, "--mode", "delta")
    assert sorted((*row["values"], row["mode"]) for row in checked["rows"]) == [
        ("1", "11.00", ""),
        ("2", "", "D"),
    ]
    assert dump(erp) == before
    live.run("fill")
    assert live.query("SELECT * FROM kept") == [("1", "11.00")]


def test_the_manuals_extractor_runs(live):
    manual = (Path(__file__).parents[3] / "docs" / "reference" / "extractors.md").read_text()
    change(
        live.folder / "erp.db", "CREATE TABLE sales (id, amount); INSERT INTO sales VALUES (1, 5), (2, 7.5)"
    )
    live.apply(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    printed = live.ok("check-source", "sales", "--mode", "delta", "--pointer", "1")
    assert printed.splitlines()[1:] == ["1,1,,2,7.50,"]
