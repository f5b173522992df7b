"""The variable that a connection names may lead to another database one day."""

import sqlite3
from contextlib import closing

from etlcore.definitions.identity import database_at
from tests.databases.other import Other
from tests.databases.shop import NUMBER, flow, orders
from tests.support.programs import wait_until


def test_a_delta_is_held_once_when_the_variable_leads_elsewhere(installation, postgres):
    old, new = postgres.new_database(), postgres.new_database()
    with Other(old) as first, Other(new) as second:
        orders(first, (500, 10)), orders(second, (1, 5), (500, 10))
    content = flow("", NUMBER) | {"connections": {"erp": {"url_env": "ERP_URL"}}}
    installation.apply(content)

    def has_reported_in(worker):
        with closing(sqlite3.connect(installation.home / "loadlight.sqlite3", timeout=30)) as home:
            return (worker.pid,) in home.execute("SELECT pid FROM loadlight_loads_worker").fetchall()

    def run(url):
        installation.environment["ERP_URL"] = url
        with installation.started("worker") as (worker, _):
            wait_until(lambda: has_reported_in(worker), "the worker")  # Or the run starts a second one.
            request = installation.run("copy")
            if request["holds"]:
                assert installation.result("remedy", request["request"], 1)["light"] == "green"
            return request

    assert run(old.replace("@", ":s3cret@"))["light"] == "green"
    [hold] = run(new.replace("@", ":s3cret@"))["holds"]
    assert (hold["id"], hold["number"]) == ("POINTER", 1)
    assert hold["examples"][0].endswith(f"{old.partition('@')[2]} and now leads to {new.partition('@')[2]}")
    assert installation.query("SELECT id FROM copy ORDER BY id") == [("1",), ("500",)]
    assert run(new.replace("@", ":other@") + "?connect_timeout=30")["light"] == "green"
    assert not any(b"s3cret" in file.read_bytes() for file in installation.home.rglob("*") if file.is_file())


def test_an_address_holds_no_part_of_a_password():
    assert database_at("postgresql://me:s3/cr?et@db:5432/erp?sslpassword=x") == "db:5432/erp"
