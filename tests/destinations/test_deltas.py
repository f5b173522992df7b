"""A delta leaves a table as a full load would, or is held."""

import pytest

from tests.destinations.dock import sql, tables
from tests.support import layers
from tests.support.layers import csv
from tests.support.programs import wait_until


def into_table(url, **settings):
    content = layers.flow(second={"type": "standard", "key": ["id"]}, **settings)
    table = content["stores"].pop("summary") | {"type": "sql", "connection": "mart", "table": "summary"}
    return content | {"connections": {"mart": {"url": url}}, "destinations": {"summary": table}}


def delta(live, *rows):
    live.run("inbound", csv(*rows))
    return live.run("outbound")


def test_a_row_that_leaves_the_filter_leaves_the_table(live, database_url):
    live.apply(into_table(database_url, outbound={"filter": {"region": [{"low": "EU"}]}}))
    delta(live, (1, "EU", 10), (2, "US", 20), (3, "EU", 30))
    assert delta(live, (2, "US", 21), (3, "", "", "D"))["light"] == "green"
    assert delta(live, (1, "US", 10), (2, "", "", "D"), (4, "EU", 40))["light"] == "green"
    assert sql(database_url, "SELECT id FROM summary") == [(4,)]


@pytest.mark.parametrize("key", [["id"], []])
def test_a_delta_does_not_make_a_dropped_table_anew_with_only_the_latest_changes(live, tmp_path, key):
    content = into_table(url := f"sqlite:///{tmp_path}/mart.db")
    content["destinations"]["summary"]["key"] = key
    live.apply(content)
    delta(live, (1, "EU", 10))
    sql(url, "DROP TABLE summary")
    held = delta(live, (2, "US", 20))
    assert held["state"] == "held"
    assert "summary is gone" in live.ok("show", held["request"])
    live.ok("remedy", held["request"], 1)
    wait_until(lambda: tables(url), "the init")
    assert sql(url, "SELECT id FROM summary ORDER BY id") == [(1,), (2,)]
