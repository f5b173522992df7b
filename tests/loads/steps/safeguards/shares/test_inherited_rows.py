"""A load sees to the rows that a one-off load wrote before it began."""

import sqlite3

import pytest

from tests.loads.steps.safeguards.appended.test_inbound_layer import EU, STANDARD, execute, from_table, holds
from tests.loads.steps.safeguards.dropped.test_dropped_keys import deliver, only, remedy
from tests.loads.steps.safeguards.shares.test_repair_loads import BY_REGION, MOVE, SNAPSHOT, rows, run
from tests.support.layers import FIELDS, RULES, csv, flow, sales
from tests.support.orders import start_routine

REMOVING = EU | {"dropped_keys": "remove"}


def migrate(live, target="sales", rules=RULES, **settings):
    """Rows 1 and 2 pass the delta's filter. Row 3 does not, and so is never the delta's."""
    live.apply(
        {
            "sources": {"old": {"type": "file", "fields": FIELDS | {"mode": "char(1)"}}},
            "transformations": {"from_old": {"source": "old", "target": target, "rules": rules}},
            "loads": {"migration": {"transformation": "from_old"} | settings},
        }
    )
    assert live.run("migration", csv((1, "EU", 10), (2, "EU", 20), (3, "US", 30)))["light"] == "green"


def always_remove(live, held):
    return remedy(live, held, held["remedies"].index("Always remove such rows") + 1)["light"]


@pytest.mark.parametrize("how", ["no data", "before the init", "deletion"])
def test_a_table_s_delta_holds_and_removes_a_migrated_row(live, how):
    dropping = {"start_routine": start_routine('return source_package[source_package["region"] == "EU"]')}
    content = flow(to_store=dropping) if how == "deletion" else flow(inbound=EU)
    from_table(live, content, "(1, 'EU', '10'), (2, 'EU', '20'), (3, 'US', '30')")
    migrate(live)
    if how != "before the init":
        live.ok("run", "inbound", "--no-data")
    execute(live, MOVE)
    change = "DELETE FROM t WHERE id = 2" if how == "deletion" else "UPDATE t SET amount = '31' WHERE id = 3"
    execute(live, change)
    held = live.run("inbound")
    assert [hold[:2] for hold in holds(held)] == [("WATCH", 2 if how == "deletion" else 1)]
    assert (always_remove(live, held), sales(live)) == ("green", {"1": "10", "3": "30"})


def test_so_does_a_delta_of_files_whose_target_lacks_the_filter_s_field(live):
    content, rules = only("EU"), {"id": "id", "amount": "amount"}
    content["transformations"]["to_sales"]["rules"] = rules
    live.apply(content)
    migrate(live, rules=rules)
    assert holds(held := deliver(live, "1", (2, "US", 20))) == [("WATCH", 1, ['id "2"'])]
    assert (always_remove(live, held), sales(live)) == ("green", {"1": "10", "3": "30"})


def test_so_does_a_delta_from_a_store_until_the_other_load_delivers_again(live):
    live.apply(flow(second=STANDARD, outbound=EU))
    migrate(live, "summary")

    def summary_after(*rows):
        live.run("inbound", csv(*rows))
        run(live, "outbound")
        return set(sales(live, "summary"))

    assert summary_after((5, "US", 50)) == {"1", "2", "3"}
    assert summary_after((1, "US", 10), (3, "US", 30)) == {"2", "3"}
    live.run("inbound", csv((2, "EU", 20)))
    assert summary_after((2, "", "", "D")) == {"3"}
    live.run("migration", csv((4, "EU", 40)))
    assert summary_after((4, "US", 40)) == {"3", "4"}


def test_a_delta_from_a_store_removes_old_rows_unless_another_load_has_delivered_them_since(live):
    live.apply(flow(second=STANDARD | BY_REGION))
    live.run("inbound", csv((1, "EU", 10), (2, "EU", 20), (3, "US", 30)))
    migrate(live, "summary")
    live.ok("run", "outbound", "--no-data")

    def moved(*row):
        live.run("inbound", csv(row))
        return live.run("outbound")

    assert moved(1, "UK", 10)["light"] == "green"
    assert (moved(2, "CH", 20)["light"], rows(live, "summary")) == ("green", ["1 UK", "2 CH", "3 US"])
    live.run("migration", csv((2, "CH", 20)))
    assert (moved(2, "FR", 20)["light"], rows(live, "summary")) == ("green", ["1 UK", "2 CH", "2 FR", "3 US"])


def test_the_repost_of_a_store_s_record_that_has_moved_leaves_no_old_row(live):
    content = flow(second=STANDARD | BY_REGION, outbound={"on_error": "continue"})
    rules = content["transformations"]["to_summary"]["rules"]
    rules["amount"] = "IF(amount = 13, SKIP_RECORD_AS_ERROR(), amount)"
    live.apply(content)
    for changes in (csv((1, "EU", 10), (2, "EU", 20)), csv((1, "UK", 13), (2, "EU", 13))):
        live.run("inbound", changes)
        run(live, "outbound")
    rules["amount"] = "amount"
    live.apply(content)
    assert (live.result("repost", "outbound")["light"], rows(live, "summary")) == ("green", ["1 UK", "2 EU"])


@pytest.mark.parametrize("settings", [SNAPSHOT, {"mode": "full"}], ids=["snapshot", "full"])
def test_a_load_of_everything_holds_only_a_migrated_row_whose_record_it_drops(live, settings):
    from_table(live, flow(inbound=EU | settings), "(2, 'US', '20'), (3, 'US', '30'), (4, 'EU', '40')")
    migrate(live)
    assert holds(held := live.run("inbound")) == [("WATCH", 1, ['id "2"'])]
    assert always_remove(live, held) == "green"
    run(live, "inbound")
    assert sales(live) == {"1": "10", "3": "30", "4": "40"}
    execute(live, "INSERT INTO t (id, region, amount) VALUES (1, 'US', '10')")
    run(live, "inbound")
    assert sales(live) == {"3": "30", "4": "40"}


def test_a_migrated_table_is_loaded_region_by_region(live):
    content = flow(inbound=REMOVING | {"mode": "full"})
    content["loads"]["us"] = content["loads"]["inbound"] | {"filter": {"region": [{"low": "US"}]}}
    table = content["stores"].pop("sales") | {"type": "sql", "connection": "out", "table": "sales"}
    del content["transformations"]["to_summary"], content["loads"]["outbound"]
    live.apply(content | {"connections": {"out": "sqlite:///out.db"}, "destinations": {"sales": table}})
    migrate(live)

    def amounts_after(load):
        assert live.run(load, csv((1, "EU", 11), (2, "UK", 20), (3, "US", 31)))["light"] == "green"
        return dict(sqlite3.connect(live.folder / "out.db").execute("SELECT id, 0 + amount FROM sales"))

    assert amounts_after("inbound") == {1: 11, 3: 30}
    assert amounts_after("us") == {1: 11, 3: 31}
