"""The monitor's pages on the demo and on a long history: python -m benchmarks.monitor

The history is the demo's database plus generated rows. Pages are fetched in turn from the one and the other,
each over a new database connection as the server does, and without HTTP. Exit status 1 means a missed goal.
"""

import argparse
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

REQUESTS = 100_000
MESSAGES = 1_000_000
PACKAGES = 1_000
LOADS = 50
WORKERS = 8
MOST_RATIO, MOST_MILLISECONDS = 2, 200


class History:
    """Makes rows by copying one of the demo's. Changed columns are SQL over `i`, which counts from 1."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def value(self, sql: str) -> int:
        return self.database.execute(sql).fetchone()[0]

    def copy(self, table: str, original: int, copies: int, **changed: object) -> int:
        """Gives the id before the first copy's."""
        before = self.value(f"SELECT max(id) FROM {table}")
        columns = [row[1] for row in self.database.execute(f"PRAGMA table_info({table})")]
        values = [str(({"id": f"{before} + i"} | changed).get(name, f'"{name}"')) for name in columns]
        self.database.execute(f"""
            WITH RECURSIVE counter(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM counter WHERE i < {copies})
            INSERT INTO {table} SELECT {", ".join(values)} FROM counter, {table} WHERE id = {original}""")
        return before


def write_history(path: Path, red: int) -> int:
    """A year of requests, of which one in twenty is red. Gives the number of the largest."""
    from etlapp.loads.models import DataPackage, LoadMessage, LoadRequest, MessageCount
    from etlapp.modeling.models import Definition

    requests, packages, messages, counts, definitions = (
        model._meta.db_table for model in (LoadRequest, DataPackage, LoadMessage, MessageCount, Definition)
    )
    with closing(sqlite3.connect(path)) as database, database:
        history = History(database)
        load = history.value(f"SELECT load_id FROM {requests} WHERE id = {red}")
        package = history.value(f"SELECT min(id) FROM {packages} WHERE request_id = {red}")
        message, count = (
            history.value(f"SELECT min(id) FROM {table} WHERE package_id = {package} AND type = 'E'")
            for table in (messages, counts)
        )
        loads = history.copy(definitions, load, LOADS, name="'load_' || i")
        more = REQUESTS - 1 - history.value(f"SELECT count(*) FROM {requests}")
        start = f"datetime('now', '-' || (({more} - i) * {365 * 86400 // more}) || ' seconds')"
        first = history.copy(
            requests,
            red,
            more,
            load_id=f"{loads} + 1 + i % {LOADS}",
            load_name=f"'load_' || (1 + i % {LOADS})",
            state=f"iif(i % 21 = 0, 'failed', iif(i > {more - 200} AND i % 11 = 0, 'held', 'published'))",
            first_error="iif(i % 21 = 0, first_error, '')",
            started_at=start,
            ended_at=f"datetime({start}, '+40 seconds')",
        )

        largest = history.copy(requests, red, 1, package_count=PACKAGES, packages_ended=PACKAGES) + 1
        seconds = f"datetime(started_at, '+' || (i / {WORKERS} + %d) || ' seconds')"
        owner = {"request_id": largest}
        times = {"worker": f"'host:' || (i % {WORKERS})", "started_at": seconds % 0, "ended_at": seconds % 1}
        own = owner | {
            "package_id": f"{history.copy(packages, package, PACKAGES, number='i', **owner, **times)} + i"
        }
        for kind in ({}, {"type": "'W'", "number": 2}):
            history.copy(messages, message, PACKAGES, **own, **kind)
            history.copy(counts, count, PACKAGES, count=1, **own, **kind)

        rest = MESSAGES - history.value(f"SELECT count(*) FROM {messages}")
        plain = {"package_id": "NULL", "phase": "'extraction'", "type": "'I'", "message_id": "'ZLOG'"}
        sender = f"({first} + 1 + (i - 1) * {more} / {rest})"
        text = "'Cost centre ' || (i % 90000) || ' has no person responsible in the master data'"
        history.copy(
            messages, message, rest, request_id=sender, number=f"{sender} % 40 + 1", text=text, **plain
        )
        sender = f"({first} + i)"
        history.copy(counts, count, more, request_id=sender, number=f"{sender} % 40 + 1", count=10, **plain)
    return largest


def measure(home: Path, rounds: int, clock: Callable[[], float]) -> bool:
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection
    from django.test import Client

    from etlapp.admin.demo.installing import install_demo
    from etlapp.automation.supervisor import supervised
    from etlapp.loads.models import Light, LoadRequest

    call_command("setup")
    with supervised([["worker"]]):
        install_demo()
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.create_superuser("benchmark"))
    red = LoadRequest.objects.filter(state__in=Light.RED.states).earliest("pk")
    demo, large = connection.settings_dict["NAME"], home / "history.sqlite3"
    with closing(sqlite3.connect(large)) as copy:
        connection.connection.backup(copy)
    print(f"Writing {REQUESTS:,} requests and {MESSAGES:,} messages ...", file=sys.stderr)
    largest = write_history(large, red.pk)

    def milliseconds(database: Path, url: str) -> float:
        connection.close()
        connection.settings_dict["NAME"] = database
        start = clock()
        status = client.get(url).status_code
        assert status == 200, (url, status)
        return (clock() - start) * 1000

    month = f"/monitor/?since={date.today() - timedelta(30)}"
    goals = {
        "List": ("/monitor/", "/monitor/"),
        "Request of 1,000 packages": (f"/monitor/{red.pk}/", f"/monitor/{largest}/"),
    }
    others = {
        "Its timeline": (f"/monitor/{red.pk}/timeline/", f"/monitor/{largest}/timeline/"),
        "List, red": ("/monitor/?light=red",) * 2,
        "List, one load": (f"/monitor/?load={red.load_name}", "/monitor/?load=load_7"),
        "List, last 30 days": (month, month),
        "List, page 3,000": ("/monitor/", "/monitor/?page=3000"),
        "List, message id": ("/monitor/?message=ZZZ+001", "/monitor/?message=ZLOG+007"),
        "List, message text": ("/monitor/?message=invalid", "/monitor/?message=centre+4711+has"),
        "Loads by day": ("/monitor/days/",) * 2,
        "Message catalogue": ("/monitor/messages/",) * 2,
    }
    print(f"{'Median of ' + str(rounds):28}{'Demo':>10}{'History':>10}{'Ratio':>8}")
    missed = []
    for name, (on_demo, on_history) in (goals | others).items():
        pairs = [(milliseconds(demo, on_demo), milliseconds(large, on_history)) for _ in range(rounds + 1)]
        few, many = map(statistics.median, zip(*pairs[1:], strict=True))
        print(f"{name:28}{few:7.1f} ms{many:7.1f} ms{many / few:8.2f}", flush=True)
        if name in goals and (many > MOST_RATIO * few or many > MOST_MILLISECONDS):
            missed.append(name)
    goal = f"Within {MOST_RATIO} times the demo's time and {MOST_MILLISECONDS} ms"
    print(f"{goal}: {'missed by ' + ' and '.join(missed) if missed else 'met by the first two'}.")
    return not missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--processor-time", action="store_true", help="For a machine that is not idle.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="loadlight-benchmark-") as home:
        os.environ.update(LOADLIGHT_HOME=home, DJANGO_SETTINGS_MODULE="etlapp.settings")
        os.environ.update(DATABASE_URL="", REDIS_URL="")
        import django

        django.setup()
        from etlapp.access.acting import as_owner

        clock = time.process_time if options.processor_time else time.perf_counter
        with as_owner():
            is_met = measure(Path(home), options.rounds, clock)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
