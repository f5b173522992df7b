"""When a load is out of date, and when the mark goes, on real requests."""

import json
import sqlite3
from contextlib import closing

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from etlapp.access.models import AuditEvent
from etlapp.admin.housekeeping.key_files import keep_keys
from etlapp.loads.models import Contributions, LoadRequest
from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.keeping import kept_in_force
from etlapp.loads.outdated.status import out_of_date
from etlapp.loads.requests.objects.renaming import rename
from etlapp.modeling import catalog
from tests.support import layers
from tests.support.layers import csv

DOUBLED = {"rules": layers.RULES | {"amount": "amount * 2"}}
TRIPLED = {"rules": layers.RULES | {"amount": "amount * 3"}}
CHANGED = ['The rule for amount in "to_sales" has changed.']
FULL, SNAPSHOT = {"mode": "full"}, {"mode": "snapshot"}
LOOKED_UP = ['Values that it looked up or missed in "regions" have changed.']


def is_kept(route):
    return kept_in_force(route, has_other_definitions=True) is not None


def status(live):
    done = live.command("status", "--json")
    marks = {each["load"]: each["reasons"] for each in json.loads(done.stdout)["out_of_date"]}
    assert done.returncode == bool(marks)
    return marks


def run(live, load, *rows):
    request = live.run(load, csv(*rows) if rows else None)
    assert request["light"] == "green", request["messages"]
    return request["request"]


def deliver(live, name, *rows):
    (live.folder / "in").mkdir(exist_ok=True)
    live.write(f"in/{name}.csv", csv(*rows))
    return run(live, "inbound")


def only(region):
    return {"filter": {"region": [{"low": region}]}}


def cube_doubled():
    flow = layers.flow()
    flow["transformations"]["to_summary"]["rules"]["amount"] = "amount * 2"
    return flow


def test_a_changed_rule_marks_the_load_that_has_written_until_it_is_changed_back(live):
    live.apply(layers.flow())
    assert "out of date" not in live.apply(layers.flow(to_store=TRIPLED))
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    run(live, "outbound")
    assert live.ok("status") == "All loads are up to date.\n"

    said = live.apply(layers.flow(to_store=DOUBLED))
    assert "The load inbound is out of date" in said
    assert CHANGED[0] in said
    assert "loadlight rebuild inbound\n" in said
    assert status(live) == {"inbound": CHANGED}
    assert "outbound" not in live.command("status").stdout

    assert "out of date" not in live.apply(layers.flow(inbound={"package_size": 5}))
    assert status(live) == {}


def test_rows_of_both_rules_keep_the_mark_until_one_side_is_deleted(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    live.apply(layers.flow(to_store=DOUBLED))
    since = out_of_date()["inbound"].since
    second = deliver(live, "b", (2, "EU", 10))
    live.apply(layers.flow())
    assert status(live) == {"inbound": CHANGED}
    assert out_of_date()["inbound"].since == since

    live.ok("delete", second, "--yes")
    assert status(live) == {}


def test_an_empty_request_under_another_rule_leaves_no_mark(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    run(live, "outbound")
    live.apply(cube_doubled())
    run(live, "outbound")
    assert list(status(live)) == ["outbound"]
    live.apply(layers.flow())
    assert status(live) == {}


def test_renaming_marks_nothing_and_hides_nothing(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    run(live, "outbound")
    live.apply(cube_doubled())
    for kind, name in (("stores", "sales"), ("transformations", "to_summary"), ("loads", "outbound")):
        rename(catalog.find(kind, name), f"new_{name}", "dev")
    assert status(live) == {"new_outbound": ['The rule for amount in "new_to_summary" has changed.']}


@pytest.mark.parametrize("is_tidied", [False, True])
def test_full_loads_clear_the_mark_once_they_have_overwritten_every_key(live, is_tidied):
    live.apply(layers.flow(inbound=FULL))
    first = run(live, "inbound", (1, "EU", 10), (2, "EU", 20))
    if is_tidied:
        keep_keys([first])
        LoadRequest.objects.update(has_files=False)
    live.apply(layers.flow(inbound=FULL, to_store=DOUBLED))
    run(live, "inbound", (1, "EU", 10), (3, "EU", 30))
    assert status(live) == {"inbound": CHANGED}
    last = run(live, "inbound", (2, "EU", 20))
    assert status(live) == {}
    assert layers.sales(live) == {"1": "20", "2": "40", "3": "60"}

    live.ok("delete", last, "--yes")
    assert status(live) == {"inbound": CHANGED}


@pytest.mark.parametrize("mode", [FULL, SNAPSHOT])
def test_a_field_that_has_lost_its_rule_is_not_overwritten(live, mode):
    live.apply(layers.flow(inbound=mode))
    run(live, "inbound", (1, "EU", 10))
    live.apply(layers.flow(inbound=mode, to_store={"rules": {"id": "id", "region": "region"}}))
    run(live, "inbound", (1, "EU", 10))
    assert layers.sales(live) == {"1": "10"}
    assert status(live) == {"inbound": ['The rule for amount in "to_sales" has been removed.']}


def test_a_snapshot_replaces_what_was_written_under_its_filter(live):
    rows = (1, "EU", 10), (2, "US", 20)
    live.apply(layers.flow(inbound=SNAPSHOT))
    run(live, "inbound", *rows, (3, "EU", 5))
    live.apply(layers.flow(inbound=SNAPSHOT, to_store=DOUBLED))
    assert status(live) == {"inbound": CHANGED}
    run(live, "inbound", *rows)
    assert status(live) == {}


def test_year_by_year_each_filter_answers_for_itself(live):
    rows = (1, "EU", 10), (2, "US", 20)
    for region in ("EU", "US"):
        live.apply(layers.flow(inbound=FULL | only(region)))
        run(live, "inbound", *rows)
    assert status(live) == {}
    for region, marks in (("US", {"inbound": CHANGED}), ("EU", {})):
        live.apply(layers.flow(inbound=FULL | only(region), to_store=DOUBLED))
        run(live, "inbound", *rows)
        assert status(live) == marks


def rebuild(live, load, *options):
    request = live.result("rebuild", load, *options)
    assert request["light"] == "green", request["first_error"]


def test_a_whole_rebuild_replaces_all_rows(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10), (2, "US", 5))
    run(live, "outbound")
    live.apply(cube_doubled())
    rebuild(live, "outbound")
    assert (status(live), layers.summary(live)) == ({}, {"EU": "20", "US": "10"})
    live.apply(layers.flow())
    assert list(status(live)) == ["outbound"]


def test_a_rebuild_of_a_selection_leaves_rows_of_both_rules(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10), (2, "US", 5))
    live.apply(layers.flow(to_store=DOUBLED))
    rebuild(live, "inbound", "--where", "region=EU")
    assert (status(live), layers.sales(live)) == ({"inbound": CHANGED}, {"1": "20", "2": "5"})
    live.apply(layers.flow())
    assert status(live) == {"inbound": CHANGED}


def test_a_rebuild_ends_what_was_kept(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    live.apply(layers.flow(to_store=DOUBLED))
    live.ok("rebuild", "inbound", "--keep", "--reason", "From March")
    rebuild(live, "inbound")
    assert (status(live), layers.sales(live)) == ({}, {"1": "20"})
    assert not is_kept(Active().load("inbound").route)


@pytest.mark.parametrize("mode", [FULL, SNAPSHOT])
def test_after_a_rebuild_the_mark_says_whether_rows_of_another_filter_are_left(live, mode):
    (live.folder / "in").mkdir()
    live.write("in/all.csv", csv((1, "EU", 10), (2, "US", 20)))
    for region in ("EU", "US"):
        live.apply(layers.flow(inbound=mode | only(region)))
        run(live, "inbound")
    live.apply(layers.flow(inbound=mode | only("US"), to_store=DOUBLED))
    rebuild(live, "inbound")
    expected = (
        ({"1": "20", "2": "40"}, {}) if mode == FULL else ({"1": "10", "2": "40"}, {"inbound": CHANGED})
    )
    assert (layers.sales(live), status(live)) == expected


def test_an_undone_request_stands_no_more(live):
    live.apply(layers.flow())
    first = deliver(live, "a", (1, "EU", 10))
    live.apply(layers.flow(to_store=DOUBLED))
    deliver(live, "b", (2, "EU", 10))
    assert status(live) == {"inbound": CHANGED}
    live.ok("undo", first, "--reason", "Wrong file")
    assert (status(live), layers.sales(live)) == ({}, {"2": "20"})


def test_an_init_from_a_table_replaces_the_earlier_deltas(live):
    with closing(sqlite3.connect(live.folder / "erp.db")) as database, database:
        database.execute("CREATE TABLE sales (id INTEGER, region TEXT, amount NUMERIC, seq INTEGER)")
        database.execute("INSERT INTO sales VALUES (1, 'EU', 10, 1)")

    def flow(**changes):
        table = {"type": "sql", "connection": "erp", "table": "sales", "key": ["id"]}
        table |= {"fields": layers.FIELDS | {"seq": "int"}, "delta": {"type": "number", "field": "seq"}}
        own = {"connections": {"erp": {"url": "sqlite:///erp.db"}}, "sources": {"file": table}}
        return layers.flow(**changes) | own

    live.apply(flow())
    run(live, "inbound")
    live.apply(flow(to_store=DOUBLED))
    assert status(live) == {"inbound": CHANGED}
    live.ok("pointer", "inbound", "--reset")
    run(live, "inbound")
    assert (status(live), layers.sales(live)) == ({}, {"1": "20"})


@pytest.mark.parametrize(("path", "marks"), [("out.csv", {}), ("out-{request}.csv", {"inbound": CHANGED})])
def test_a_file_stands_until_it_is_replaced(live, path, marks):
    def flow(rules):
        files = {"destinations": {"out": {"type": "file", "path": path, "fields": layers.FIELDS}}}
        return layers.flow(inbound=FULL | {"repeats": "allow"}, to_store={"target": "out"} | rules) | files

    live.apply(flow({}))
    run(live, "inbound", (1, "EU", 10))
    live.apply(flow(DOUBLED))
    run(live, "inbound", (1, "EU", 10))
    assert status(live) == marks


def test_a_remedy_that_only_settles_a_hold_marks_nothing(live):
    flow = layers.flow(inbound=FULL)
    del flow["sources"]["file"]["record_mode"]  # With one, a key's records would be its history.
    live.apply(flow)
    run(live, "inbound", (9, "EU", 1))
    held = live.run("inbound", csv((1, "EU", 10), (1, "US", 20)))
    choice = 1 + next(n for n, text in enumerate(held["remedies"]) if "last record win" in text)
    assert "out of date" not in live.ok("remedy", held["request"], choice)
    assert status(live) == {}


def test_a_remedy_that_alters_earlier_rows_says_so_before_and_after(live):
    def flow(decimals):
        flow = layers.flow(inbound=FULL, to_store={"rules": layers.RULES | {"third": "amount / 3"}})
        flow["stores"]["sales"]["fields"] = layers.FIELDS | {
            name: {"infoobject": "money"} for name in ("amount", "third")
        }
        return flow | {"infoobjects": {"money": f"dec(15,{decimals})"}}

    live.apply(flow(2))
    run(live, "inbound", (1, "EU", 10))
    held = live.run("inbound", csv((2, "EU", "1.2345"), (3, "EU", "7.5")))["request"]
    reason = 'The field third of "sales" has changed from dec(15,2) to dec(17,4).'
    assert f"makes the load inbound out of date. {reason}" in live.ok("remedy", held, 1, "--preview")
    assert "The load inbound is out of date" in live.ok("remedy", held, 1)
    assert status(live) == {"inbound": [reason]}


def test_keeping_clears_the_mark_until_the_next_change(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    route = Active().load("inbound").route
    assert "nothing to keep" in live.ok("rebuild", "inbound", "--keep", "--reason", "Early")
    live.apply(layers.flow(to_store=DOUBLED))
    assert "Give a reason" in live.refused("rebuild", "inbound", "--keep", "--reason", " ")
    assert not is_kept(route)

    live.ok("rebuild", "inbound", "--keep", "--reason", "From March")
    assert (status(live), layers.sales(live), is_kept(route)) == ({}, {"1": "10"}, True)
    [event] = AuditEvent.objects.filter(action="decision")
    assert event.subject == 'load "inbound"'
    assert event.detail.endswith('"to_sales" has changed): From March')
    live.apply(layers.flow())
    assert status(live) == {}

    live.apply(layers.flow(to_store=DOUBLED))
    deliver(live, "b", (2, "EU", 10))
    assert status(live) == {}
    live.apply(layers.flow(to_store=TRIPLED))
    assert status(live) == {"inbound": CHANGED}


def test_a_difference_from_an_earlier_release_marks_the_load(live):
    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    number = run(live, "outbound")
    assert status(live) == {}
    found = {"since": 0, "followed_to": 0, "is_recomputed": True, "differing_keys": 2}
    Contributions.objects.update_or_create(request_id=number, defaults=found)
    [reason] = status(live)["outbound"]
    assert "2 keys" in reason
    live.ok("rebuild", "outbound", "--keep", "--reason", "Closed")
    assert status(live) == {}


def with_regions(**settings):
    flow = layers.flow(**settings)
    flow["stores"]["regions"] = {"type": "standard", "key": ["id"], "fields": layers.FIELDS}
    flow["transformations"]["to_regions"] = {"source": "file", "target": "regions", "rules": layers.RULES}
    flow["loads"]["master"] = {"transformation": "to_regions"}
    return flow


LOOKING_UP = {"rules": layers.RULES | {"region": "LOOKUP(regions.region, id)"}}


def test_a_file_load_that_follows_is_marked_by_the_keys_that_it_looked_up_or_missed(live):
    live.apply(with_regions(inbound=FULL | {"lookups": "follow"}, to_store=LOOKING_UP))
    run(live, "master", (1, "EU", 0))
    run(live, "inbound", (1, "", 10), (2, "", 20))
    run(live, "master", (7, "US", 0))
    assert status(live) == {}
    run(live, "master", (2, "US", 0))
    assert status(live) == {"inbound": LOOKED_UP}

    live.ok("rebuild", "inbound", "--keep", "--reason", "Closed")
    run(live, "master", (8, "US", 0))
    assert (status(live), is_kept(Active().load("inbound").route)) == ({}, False)
    run(live, "master", (1, "US", 0))
    assert status(live) == {"inbound": LOOKED_UP}
    run(live, "inbound", (1, "", 10), (2, "", 20))
    assert status(live) == {}
    run(live, "master", (1, "AS", 0))
    assert status(live) == {"inbound": LOOKED_UP}
    rebuild(live, "inbound")
    assert (status(live), live.query("SELECT region FROM sales WHERE id = 1")) == ({}, [("AS",)])


@pytest.mark.parametrize("setting", [{}, {"lookups": "as_loaded"}])
def test_a_file_load_that_does_not_follow_is_not_marked(live, setting):
    live.apply(with_regions(inbound=FULL | setting, to_store=LOOKING_UP))
    run(live, "inbound", (1, "", 10))
    run(live, "master", (1, "US", 0))
    assert status(live) == {}


def test_a_delta_from_a_store_into_a_file_is_marked_unless_it_keeps_values_as_loaded(live):
    def flow(**outbound):
        flow = with_regions(outbound=outbound)
        flow["destinations"] = {"out": {"type": "file", "path": "{request}.csv", "fields": layers.FIELDS}}
        flow["transformations"]["to_summary"] |= {"target": "out"} | LOOKING_UP
        return flow

    live.apply(flow())
    deliver(live, "a", (1, "", 10))
    run(live, "outbound")
    run(live, "master", (1, "US", 0))
    assert status(live) == {"outbound": LOOKED_UP}
    live.apply(flow(lookups="as_loaded"))
    assert status(live) == {}


def test_asking_again_reads_no_plan_and_takes_no_query_for_each_load(live):
    def asked_again():
        marks = out_of_date()
        with CaptureQueriesContext(connection) as queries:
            assert out_of_date() == marks
        assert not [each for each in queries if "_plan" in each["sql"] or "INSERT" in each["sql"]]
        return len(marks), len(queries)

    live.apply(layers.flow())
    deliver(live, "a", (1, "EU", 10))
    live.apply(layers.flow(to_store=DOUBLED))
    marks, queries = asked_again()
    run(live, "outbound")
    live.apply(cube_doubled() | {"loads": {"other": {"transformation": "to_sales"}}})
    live.apply(
        {"transformations": {"to_sales": layers.flow(to_store=DOUBLED)["transformations"]["to_sales"]}}
    )
    assert (marks, asked_again()) == (1, (2, queries))
