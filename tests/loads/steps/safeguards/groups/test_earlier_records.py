"""Deltas whose result depends on records that earlier requests have read."""

import sqlite3
from contextlib import closing

import pytest

from etlapp.loads.models import LoadRequest
from tests.admin.test_housekeeping import clean_up_after
from tests.support import layers
from tests.support.layers import FIELDS, RULES, csv

BY_REGION = {"type": "standard", "key": ["region"], "fields": {"region": "char(2)", "amount": "dec(15,2)"}}
BY_ID = {"type": "standard", "key": ["id"]}
BY_BOTH = {"type": "standard", "key": ["id", "region"], "fields": FIELDS}
TOTALS = {"sql": "SELECT region, sum(amount) AS amount FROM source_package GROUP BY 1"}
SHARES = """
def end_routine(result_package, ctx):
    result_package["amount"] = allocate(100, result_package.amount.abs(), by=result_package.region)
"""


def holds(request):
    return [(hold["id"], hold["number"], *hold["examples"]) for hold in request["holds"]]


def remedied(live, request, choice=1):
    return live.result("remedy", request["request"], choice)["state"]


def totals(live):
    return dict(live.query("SELECT region, sum(amount)::INT FROM summary GROUP BY 1"))


def delta(live, *rows):
    live.run("inbound", csv(*rows))
    return live.run("outbound")


def totalling(source):
    content = layers.flow(second=BY_REGION)
    content["transformations"]["to_summary"] = {
        "source": source,
        "target": "summary",
        "expert_routine": TOTALS,
    }
    return content


def test_a_stores_subtotal_does_not_replace_the_total(live):
    live.apply(totalling("sales"))
    delta(live, (1, "EU", 10), (2, "EU", 20))
    assert delta(live, (3, "US", 1))["state"] == "published"
    request = delta(live, (4, "EU", 5))
    assert (request["state"], totals(live)) == ("published", {"EU": "35", "US": "1"})
    assert (delta(live, (2, "US", 2))["state"], totals(live)) == ("published", {"EU": "15", "US": "3"})


def test_nor_does_a_files(live):
    def deliver(name, *rows):
        (live.folder / "in").mkdir(exist_ok=True)
        (live.folder / "in" / name).write_text(csv(*rows))
        return live.run("outbound")

    live.apply(totalling("file"))
    deliver("1.csv", (1, "EU", 10), (2, "EU", 20))
    request = deliver("2.csv", (3, "EU", 5))
    assert holds(request) == [("WATCH", 12, 'region "EU" gets amount "5.00" in place of "35.00"')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "35"})
    assert (deliver("3.csv", (4, "EU", 1))["state"], totals(live)) == ("published", {"EU": "36"})


def test_a_total_is_held_also_once_its_records_have_expired(live):
    live.apply(totalling("file"))
    live.run("outbound", csv((1, "EU", 10)))
    LoadRequest.objects.update(has_files=False)
    assert holds(live.run("outbound", csv((2, "EU", 5)))) == [("WATCH", 12, 'region "EU"')]


def test_shares_are_worked_out_from_the_whole_group(live):
    content = layers.flow(second=BY_ID, onward={"end_routine": SHARES}, outbound={"semantic_key": ["region"]})
    live.apply(content)
    delta(live, (1, "EU", 10), (2, "EU", 30))
    request = delta(live, (1, "EU", 20))
    assert (request["state"], layers.sales(live, "summary")) == ("published", {"1": "40", "2": "60"})


def changed(live, sql):
    with closing(sqlite3.connect(live.folder / "erp.db")) as database:
        database.executescript(sql)
    return live.run("outbound")


def from_table(live, store, key="id", how=None, load=None):
    with closing(sqlite3.connect(live.folder / "erp.db")) as database:
        database.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, region TEXT, amount TEXT)")
    table = {"type": "sql", "connection": "erp", "table": "t", "key": key, "fields": FIELDS}
    how = how or {"rules": {name: RULES[name] for name in store["fields"]}}
    live.apply(
        {
            "connections": {"erp": "sqlite:///erp.db"},
            "sources": {"t": table | {"delta": {"type": "trigger", "read_deleted": True}}},
            "stores": {"summary": store},
            "transformations": {"onward": {"source": "t", "target": "summary"} | how},
            "loads": {"outbound": {"transformation": "onward", "mode": "delta"} | (load or {})},
        }
    )
    changed(live, "INSERT INTO t VALUES (1, 'EU', '10'), (2, 'US', '20')")


def test_a_moved_or_deleted_record_leaves_no_row_behind(live):
    from_table(live, BY_BOTH)
    request = changed(live, "UPDATE t SET region = 'US' WHERE id = 1; INSERT INTO t VALUES (3, 'EU', '1')")
    assert holds(request) == [("WATCH", 13, 'id "1", region "EU"')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "1", "US": "30"})
    request = changed(live, "DELETE FROM t WHERE id = 2; UPDATE t SET region = 'EU' WHERE id = 1")
    assert (request["state"], totals(live)) == ("published", {"EU": "11"})


@pytest.mark.parametrize(("choice", "expected"), [(1, {"US": "30"}), (2, {"EU": "10", "US": "30"})])
def test_nor_does_it_behind_an_append_store_unless_that_is_a_history(live, choice, expected):
    content = layers.flow(second=BY_BOTH)
    content["stores"]["log"] = {"type": "append", "fields": FIELDS}
    content["transformations"]["to_log"] = {"source": "sales", "target": "log", "rules": RULES}
    content["transformations"]["to_summary"]["source"] = "log"
    content["loads"]["between"] = {"transformation": "to_log", "mode": "delta"}
    live.apply(content)
    for rows in ([(1, "EU", 10), (2, "US", 20)], [(1, "US", 10)]):
        live.run("inbound", csv(*rows))
        live.run("between")
        request = live.run("outbound")
    assert holds(request) == [("WATCH", 13, 'id "1", region "EU"')]
    assert (remedied(live, request, choice), totals(live)) == ("published", expected)


def test_a_tables_records_neither_overwrite_nor_delete_each_others_row(live):
    from_table(live, BY_REGION, key=["region", "id"])
    request = changed(live, "UPDATE t SET amount = '11' WHERE id = 1; INSERT INTO t VALUES (3, 'UK', '1')")
    assert request["state"] == "published"
    request = changed(live, "INSERT INTO t VALUES (4, 'EU', '5')")
    given = '"11.00" from region "EU", id "1", and "5.00" from region "EU", id "4"'
    assert holds(request) == [("MERGE", 2, f'region "EU" gets amount {given}')]
    assert remedied(live, request) == "published"
    request = changed(live, "DELETE FROM t WHERE id = 4")
    assert holds(request) == [("WATCH", 8, 'region "EU", which region "EU", id "1" still fills')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "11", "UK": "1", "US": "20"})


BY_MADE_KEY = {"type": "standard", "key": ["k"], "fields": {"k": "char(9)"} | BY_REGION["fields"]}
MADE_KEY = "SELECT {} RECORDMODE, id || region AS k, region, amount FROM source_package"


def keyed_by(rule):
    return {"rules": {"k": rule, "region": "region", "amount": "amount"}}


CONCATENATED = keyed_by("id & region")
BY_ROUTINE = keyed_by(
    {"routine": "def rule(source_fields, ctx):\n    return '{0.id}{0.region}'.format(source_fields)"}
)


@pytest.mark.parametrize(
    ("how", "days"),
    [
        (CONCATENATED, 400),
        (BY_ROUTINE, 0),
        ({"expert_routine": {"sql": MADE_KEY.format("RECORD,")}}, 400),
        ({"expert_routine": {"sql": MADE_KEY.format("")}}, 400),
    ],
    ids=["formula", "field routine", "expert routine", "without RECORD"],
)
def test_nor_does_one_whose_key_is_computed(live, how, days):
    from_table(live, BY_MADE_KEY, how=how)
    request = changed(live, "UPDATE t SET amount = '11' WHERE id = 1; INSERT INTO t VALUES (3, 'EU', '1')")
    assert request["state"] == "published"
    clean_up_after(live, days)
    request = changed(live, "UPDATE t SET region = 'US' WHERE id = 1")
    assert holds(request) == [("WATCH", 13, 'k "1EU"')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "1", "US": "31"})
    request = changed(live, "DELETE FROM t WHERE id = 2; UPDATE t SET region = 'EU' WHERE id = 1")
    assert (request["state"], totals(live)) == ("published", {"EU": "12"})


def test_a_row_stays_while_another_record_makes_it(live):
    from_table(live, BY_MADE_KEY, how=keyed_by("MOD(id, 2) & region"))
    changed(live, "INSERT INTO t VALUES (3, 'EU', '10')")
    assert changed(live, "UPDATE t SET region = 'UK' WHERE id = 3")["state"] == "published"
    assert holds(changed(live, "UPDATE t SET region = 'UK' WHERE id = 1")) == [("WATCH", 13, 'k "1EU"')]


@pytest.mark.parametrize(("store", "how"), [(BY_BOTH, None), (BY_MADE_KEY, CONCATENATED)])
def test_a_record_that_moves_out_of_the_filter_or_by_a_repost_leaves_no_row(live, store, how):
    load = {"filter": {"region": [{"low": "EU", "high": "US", "option": "BT"}]}, "on_error": "continue"}
    from_table(live, store, how=how, load=load)
    request = changed(live, "UPDATE t SET region = 'ZA' WHERE id = 1")
    assert [hold[:2] for hold in holds(request)] == [("WATCH", 13)]
    assert (remedied(live, request), totals(live)) == ("published", {"US": "20"})
    changed(live, "UPDATE t SET region = 'UK', amount = 'x' WHERE id = 2")
    assert totals(live) == {"US": "20"}
    live.ok("errors", "outbound", "--where", "id=2", "--set", "amount=21")
    assert (live.result("repost", "outbound")["state"], totals(live)) == ("published", {"UK": "21"})
    # A later state wins over one that is reposted.
    changed(live, "UPDATE t SET region = 'US', amount = 'x' WHERE id = 2")
    changed(live, "UPDATE t SET region = 'EU', amount = '5' WHERE id = 2")
    live.ok("errors", "outbound", "--where", "id=2", "--set", "amount=22")
    assert (live.result("repost", "outbound")["state"], totals(live)) == ("published", {"EU": "5"})


@pytest.mark.parametrize("source", ["sales", "log"])
def test_a_computed_key_is_followed_behind_a_store(live, source):
    content = layers.flow(second=BY_MADE_KEY)
    content["stores"]["log"] = {"type": "append", "fields": FIELDS}
    content["transformations"]["to_log"] = {"source": "sales", "target": "log", "rules": RULES}
    content["transformations"]["to_summary"] |= {"source": source} | BY_ROUTINE
    content["loads"]["between"] = {"transformation": "to_log", "mode": "delta"}
    live.apply(content)
    for rows in ([(1, "EU", 10), (2, "US", 20)], [(1, "US", 10), (2, "US", 21)]):
        live.run("inbound", csv(*rows))
        live.run("between")
        request = live.run("outbound")
    assert holds(request) == ([("WATCH", 13, 'k "1EU"')] if source == "log" else [])
    state = remedied(live, request) if source == "log" else request["state"]
    assert (state, totals(live)) == ("published", {"US": "31"})


SPREAD = """
def expert_routine(source_package, ctx):
    from datetime import date
    months = [{"EU": 1, "US": 4, "UK": 7}[region] for region in source_package.region]
    rows = source_package.assign(
        first=[date(2026, month, 1) for month in months], last=[date(2026, month + 2, 28) for month in months]
    )
    rows = spread_over_months(rows, "first", "last", "amount")
    return rows.assign(k=%s)[["RECORD", "RECORDMODE", "id", "k", "region", "amount"]]
"""


@pytest.mark.parametrize(
    ("key", "made"), [(["id", "k"], "rows.month"), (["k"], "rows.id.astype(str) + rows.month")]
)
def test_a_contract_that_moves_to_other_months_leaves_none_behind(live, key, made):
    store = {"type": "standard", "key": key, "fields": FIELDS | {"k": "char(9)"}}
    from_table(live, store, how={"expert_routine": SPREAD % made})
    assert changed(live, "INSERT INTO t VALUES (3, 'UK', '3')")["state"] == "published"
    request = changed(live, "UPDATE t SET region = 'UK' WHERE id = 1")
    assert [(hold["number"], hold["count"]) for hold in request["holds"]] == [(13, 3)]
    assert (remedied(live, request), totals(live)) == ("published", {"UK": "13", "US": "20"})


def extreme(how):
    return {"rules": {"region": "region", "amount": {"formula": "amount", "aggregation": how}}}


def numbered_table(live, store, how, load=None, by_log=False):
    """Every change gives its row the next number. `by_log`, an append store stands in between."""
    with closing(sqlite3.connect(live.folder / "erp.db")) as database:
        database.execute("CREATE TABLE t (id INTEGER, region TEXT, amount TEXT, seq INTEGER PRIMARY KEY)")
    table = {"type": "sql", "connection": "erp", "table": "t", "key": "id", "fields": FIELDS | {"seq": "int"}}
    content = {
        "connections": {"erp": "sqlite:///erp.db"},
        "sources": {"t": table | {"delta": {"type": "number", "field": "seq"}}},
        "stores": {"summary": store},
        "transformations": {"onward": {"source": "log" if by_log else "t", "target": "summary"} | how},
        "loads": {"outbound": {"transformation": "onward", "mode": "delta"} | (load or {})},
    }
    if by_log:
        content["stores"]["log"] = {"type": "append", "fields": FIELDS}
        content["transformations"]["to_log"] = {"source": "t", "target": "log", "rules": RULES}
        content["loads"]["inbound"] = {"transformation": "to_log", "mode": "delta"}
    live.apply(content)

    def put(*rows):
        with closing(sqlite3.connect(live.folder / "erp.db")) as database, database:
            for row in rows:
                database.execute("INSERT INTO t VALUES (?, ?, ?, NULL)", row)
                database.execute("DELETE FROM t WHERE id = ? AND seq < last_insert_rowid()", row[:1])
        if by_log:
            live.run("inbound")
        return live.run("outbound")

    return put


def test_a_maximum_that_no_record_has_any_more_is_held_also_after_housekeeping(live):
    put = numbered_table(live, BY_REGION, extreme("max"), {"filter": {"region": [{"low": "EU"}]}})
    put((1, "EU", 10), (2, "EU", 20), (3, "EU", 3))
    assert (put((1, "EU", 11), (2, "EU", 25))["state"], totals(live)) == ("published", {"EU": "25"})
    clean_up_after(live, 400)
    request = put((2, "EU", 5))
    assert holds(request) == [("WATCH", 7, 'region "EU" keeps amount "25.00"')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "11"})
    request = put((1, "US", 11))
    assert holds(request) == [("WATCH", 7, 'region "EU" keeps amount "11.00"')]
    assert remedied(live, request, 2) == "published"
    assert (put((2, "EU", 30))["state"], put((2, "EU", 1))["state"]) == ("published", "published")


def test_so_is_a_minimum_whose_record_triggers_move_or_delete(live):
    from_table(live, BY_REGION, how=extreme("min"))
    assert changed(live, "INSERT INTO t VALUES (3, 'EU', '15')")["state"] == "published"
    request = changed(live, "UPDATE t SET region = 'US', amount = '50' WHERE id = 1")
    assert holds(request) == [("WATCH", 7, 'region "EU" keeps amount "10.00"')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "15", "US": "20"})
    assert holds(changed(live, "DELETE FROM t WHERE id = 2")) == [
        ("WATCH", 7, 'region "US" keeps amount "20.00"')
    ]


def test_and_a_maximum_behind_an_append_store(live):
    put = numbered_table(live, BY_REGION, extreme("max"), by_log=True)
    put((1, "EU", 10), (2, "EU", 20))
    assert put((1, "EU", 5), (2, "EU", 25))["state"] == "published"
    request = put((2, "EU", 6))
    assert holds(request) == [("WATCH", 7, 'region "EU" keeps amount "25.00"')]
    assert (remedied(live, request), totals(live)) == ("published", {"EU": "25"})


def test_rows_that_are_read_again_after_housekeeping_hold_nothing(live):
    put = numbered_table(live, BY_REGION, {"rules": {"region": "region", "amount": "amount"}})
    first, _ = put((1, "EU", 10), (2, "US", 20)), put()
    clean_up_after(live, 400)
    assert list(LoadRequest.objects.filter(has_files=False).values_list("pk", flat=True)) == [
        first["request"]
    ]
    assert put((1, "EU", 11))["state"] == "published"
    assert [hold[:2] for hold in holds(put((3, "US", 1)))] == [("MERGE", 2)]


def test_a_duplicate_of_a_record_from_before_housekeeping_is_held(live):
    routine = 'def start_routine(source_package, ctx):\n    return source_package.drop_duplicates("id")'
    content = layers.flow(onward={"start_routine": routine})
    content["transformations"]["to_summary"]["source"] = "file"
    live.apply(content)
    live.run("outbound", csv((1, "EU", 10), (2, "EU", 20)))
    clean_up_after(live, 400)
    assert live.run("outbound", csv((3, "EU", 1)))["state"] == "published"
    assert [hold[:2] for hold in holds(live.run("outbound", csv((1, "EU", 11))))] == [("WATCH", 12)]


@pytest.mark.parametrize(
    ("how", "cause"), [({"expert_routine": TOTALS}, 12), (extreme("max"), 7)], ids=["snapshot", "reload"]
)
@pytest.mark.parametrize("purged", [1, 9], ids=["loaded", "filtered"])
def test_reading_everything_asks_before_it_drops_what_the_table_has_purged(live, how, cause, purged):
    put = numbered_table(live, BY_REGION, how, {"filter": {"region": [{"low": "EU"}]}})
    put((1, "EU", 10), (2, "EU", 20), (3, "EU", 1))
    put((9, "US", 1), *((number, "US", 0) for number in range(100, 220)))
    assert changed(live, f"DELETE FROM t WHERE id = {purged}")["state"] == "published"
    request = put((2, "EU", 5))
    assert [hold[:2] for hold in holds(request)] == [("WATCH", cause)]
    request = live.result("remedy", request["request"], 1)
    assert holds(request) == ([("SNAPSHOT", 8, 'id "1"')] if purged == 1 else [])
    if purged == 1:
        live.decide(request["request"], "green")
    expected = {(12, 1): "6", (12, 9): "16", (7, 1): "5", (7, 9): "10"}[cause, purged]
    assert (live.run("outbound")["state"], totals(live)) == ("published", {"EU": expected})
