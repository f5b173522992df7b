"""The team installation, on PostgreSQL and Redis, with two sweepers that each run as a process."""

import json
from collections import Counter
from contextlib import ExitStack

import psutil
import psycopg
import pytest

from etlapp.encryption import encrypt
from tests.automation.shop import BAD, GOOD, flow, run, states, step
from tests.support.installation import Installation
from tests.support.programs import wait_until

pytestmark = pytest.mark.slow

STEPS = {
    "a": "a",
    "b": step("b", on_green="a"),
    "c": step("c", on_green="a"),
    "d": step("d", on_green=["b", "c"]),
}


def test_each_time_step_and_alert_is_taken_once_and_one_sweeper_is_enough(
    tmp_path, postgres, redis_server, receiver, mailbox, settings
):
    team = Installation(tmp_path, DATABASE_URL=(url := postgres.new_database()), REDIS_URL=redis_server.url)
    content = flow(team, STEPS, b={"on_error": "review"})
    content["chains"]["nightly"]["schedule"] = "@yearly"
    team.apply(content)
    settings.HOME = team.home  # Its key encrypts the channels.
    for name in "bc":
        team.write(f"{name}.csv", BAD)
    mailbox.unknown, receiver.delay = {"typo@example.com"}, 2  # Both sweepers look while an alert is out.

    with ExitStack() as stack, psycopg.connect(url, autocommit=True) as database:

        def rows(sql):
            return database.execute(sql.replace("$", "loadlight_loads_")).fetchall()

        def is_at_work(process):
            ports = [each.raddr.port for each in psutil.Process(process.pid).net_connections() if each.raddr]
            return ports.count(postgres.port) >= 2  # Its sweep and its clock.

        for address in (f"{receiver.url}/slow", mailbox.url("to=ann@example.com,typo@example.com")):
            database.execute(
                "INSERT INTO loadlight_loads_channel (name, service, encrypted_url, events) "
                "VALUES (%s, '', %s, %s)",
                [address[:4], encrypt(address), json.dumps(["red", "yellow"])],
            )
        stack.enter_context(team.started("worker"))
        sweepers = [stack.enter_context(team.started("sweeper"))[0] for _ in range(2)]
        wait_until(lambda: all(map(is_at_work, sweepers)), "both sweepers")
        due = "UPDATE $timetable SET next_at = now() WHERE next_at NOTNULL RETURNING id"
        wait_until(lambda: rows(due), "the schedule")
        wait_until(lambda: rows("SELECT state FROM $chainrun") == [("held",)], "the run to be held")
        ended = "SELECT count(*) FROM $alert WHERE sent_at NOTNULL OR (error <> '' AND attempts > 1)"
        wait_until(lambda: rows(ended) == [(4,)], "the alerts, and a second attempt at the mails")
        numbers = dict(rows("SELECT load_name, id FROM $loadrequest WHERE load_id NOTNULL"))

        sweepers[0].kill()
        team.write("c.csv", GOOD)
        team.decide(numbers["b"], "green")
        wait_until(lambda: rows("SELECT state FROM $chainrun") == [("failed",)], "the run's end")
        assert set(states(run(team, "resume")).values()) == {"green"}
        requests = rows("SELECT load_name, state FROM $loadrequest WHERE load_id NOTNULL ORDER BY 1, id")
        assert rows("SELECT count(*) FROM $missedtimes") == [(0,)]

    assert requests == sorted([("c", "failed"), *((name, "published") for name in "abcd")])
    titles = Counter([f"Request {numbers['b']} of b is yellow", f"Request {numbers['c']} of c is red"])
    assert Counter(got["title"] for got in receiver.received) == titles
    assert Counter(mail["Subject"] for _, mail in mailbox.received) == titles
