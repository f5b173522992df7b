"""Measurements on Redis and PostgreSQL, with workers of one slot each."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg
import redis

from benchmarks.inputs import Ledger
from benchmarks.timing import Measures, set_up, timed_load
from tests.support.installation import PROGRAM, Installation
from tests.support.ledger import FLOW
from tests.support.programs import wait_until
from tests.support.servers import Postgres, Redis

_TEXT_FORMULA = "item_text: SGTXT"
_BUSY_ROUTINE = """item_text:
        routine: |
          def rule(source_fields, ctx):
              checksum = 0
              for character in source_fields.SGTXT * 50:
                  checksum = (checksum * 31 + ord(character)) % 9973
              return f"{source_fields.SGTXT} {checksum}\""""
_PACKAGES = 40
_STATISTICS_SECONDS = 11  # An idle session of PostgreSQL reports its times up to 10 s late.


class _DurablePostgres(Postgres):
    def command(self) -> list[str]:
        return [argument for argument in super().command() if argument != "-F"]


def busy_routine(data: Ledger, workers: int) -> Measures:
    assert _TEXT_FORMULA in FLOW
    flow = f"{FLOW.replace(_TEXT_FORMULA, _BUSY_ROUTINE)}    package_size: {data.rows // _PACKAGES}\n"
    with _team(data, flow, workers) as (loadlight, _, _):
        return {"initial": timed_load(loadlight, data.file("initial"))}


def package_cost(data: Ledger) -> Measures:
    """Seconds for each package of two records. With one slot, no transaction waits for another."""
    with _team(data, f"{FLOW}    package_size: 2\n", workers=1) as (loadlight, postgres, broker):
        before = _seconds_spent(postgres, broker)
        seconds = timed_load(loadlight, data.file("initial"))
        spent = {name: total - before[name] for name, total in _seconds_spent(postgres, broker).items()}
    return {name: total / (data.rows / 2) for name, total in ({"in all": seconds} | spent).items()}


@contextmanager
def _team(data: Ledger, flow: str, workers: int) -> Iterator[tuple[Installation, Postgres, Redis]]:
    with tempfile.TemporaryDirectory() as folder, _DurablePostgres() as postgres, Redis() as broker:
        loadlight = Installation(Path(folder), PROGRAM, DATABASE_URL=postgres.url(), REDIS_URL=broker.url)
        loadlight.ok("setup")
        with ExitStack() as processes:
            processes.enter_context(loadlight.started("sweeper"))
            for _ in range(workers):
                process, _ = processes.enter_context(loadlight.started("worker", "--slots", 1))
                wait_until(psutil.Process(process.pid).children, "the worker's pool")
            set_up(loadlight, data, flow)
            yield loadlight, postgres, broker


def _seconds_spent(postgres: Postgres, broker: Redis) -> Measures:
    time.sleep(_STATISTICS_SECONDS)
    # Sessions that have ended count in the server's own figures for its children.
    of_postgres = sum(
        sum(each.info["cpu_times"][:4])
        for each in psutil.process_iter(["ppid", "cpu_times"])
        if postgres.process.pid in (each.pid, each.info["ppid"])
    )
    with psycopg.connect(postgres.url()) as database, redis.Redis.from_url(broker.url) as client:
        sql = "SELECT sum(active_time + idle_in_transaction_time) / 1000 FROM pg_stat_database"
        in_transactions, of_redis = database.execute(sql).fetchall()[0][0], client.info("cpu")
    return {
        "in transactions": in_transactions,
        "PostgreSQL's processor": of_postgres,
        "Redis's processor": of_redis["used_cpu_user"] + of_redis["used_cpu_sys"],
    }
