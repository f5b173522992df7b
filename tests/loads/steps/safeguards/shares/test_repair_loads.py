"""A second load of one source does not take over the regular load's keys, and a full load sees moves."""

import pytest

from tests.loads.steps.safeguards.appended.test_inbound_layer import EU, STANDARD, execute, from_table, holds
from tests.loads.steps.safeguards.dropped.test_dropped_keys import deliver, only, remedy
from tests.support.layers import csv, flow, sales

SNAPSHOT = {"mode": "snapshot", "max_deleted_percent": 100}
BY_REGION = {"key": ["id", "region"]}
MOVE = "UPDATE t SET region = 'US' WHERE id = 2"


def with_repair(content, load="inbound", **settings):
    content["loads"]["repair"] = content["loads"][load] | {"mode": "full"} | settings
    return content


def run(live, *loads):
    assert [live.run(load)["light"] for load in loads] == ["green"] * len(loads)


def rows(live, store="sales"):
    return [" ".join(row) for row in live.query(f"SELECT id, region FROM {store} ORDER BY ALL")]


@pytest.mark.parametrize("mode", ["delta", "full"])
def test_a_row_that_leaves_the_filter_after_a_repair_is_held(live, mode):
    from_table(live, with_repair(flow(inbound=EU | {"mode": mode})))
    run(live, "inbound", "repair")
    execute(live, MOVE)
    assert holds(held := live.run("inbound"))[0][:2] == ("WATCH", 1)
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"1": "10"})


@pytest.mark.parametrize("settings", [{"transformation": "own"}, {"filter": {"id": [{"low": "2"}]}}])
def test_also_if_the_repair_has_its_own_transformation_or_filter(live, settings):
    content = with_repair(flow(inbound=EU), **settings)
    content["transformations"]["own"] = content["transformations"]["to_sales"]
    from_table(live, content)
    run(live, "inbound", "repair")
    execute(live, MOVE)
    assert holds(held := live.run("inbound"))[0][:2] == ("WATCH", 1)
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"1": "10"})


def test_a_full_load_without_the_filter_keeps_only_the_rows_outside_it(live):
    from_table(live, with_repair(flow(inbound=SNAPSHOT | EU), filter={}))
    execute(live, "INSERT INTO t VALUES (3, 'EU', '30')")
    run(live, "inbound")
    execute(live, MOVE)
    run(live, "repair")
    execute(live, "DELETE FROM t WHERE id = 1")
    run(live, "inbound")
    assert rows(live) == ["2 US", "3 EU"]


def test_loads_that_split_by_rules_spare_each_other_s_keys(live):
    content = with_repair(flow(inbound=SNAPSHOT), transformation="own")
    plain = content["transformations"]["to_sales"]
    for name, region in (("to_sales", "EU"), ("own", "US")):
        rule = f"IF(region = '{region}', region, SKIP_RECORD())"
        content["transformations"][name] = plain | {"rules": plain["rules"] | {"region": rule}}
    from_table(live, content)
    run(live, "inbound")
    execute(live, MOVE)
    run(live, "repair", "inbound")
    assert rows(live) == ["1 EU", "2 US"]


def test_a_repair_takes_over_no_row_of_files_nor_one_that_a_corrected_file_lacks(live):
    live.apply(with_repair(only("EU")))
    deliver(live, "2026-01", (1, "EU", 10), (2, "EU", 20), (3, "EU", 30))
    run(live, "repair")
    held = deliver(live, "2026-01", (1, "EU", 10), (2, "EU", 20))
    assert holds(held) == [("DELTA", 16, ['id "3"'])]
    remedy(live, held, 1)
    held = deliver(live, "2026-02", (2, "US", 20))
    assert holds(held) == [("WATCH", 1, ['id "2"'])]
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"1": "10"})


@pytest.mark.parametrize("is_table", [True, False])
def test_so_is_a_row_that_only_the_repair_has_written(live, is_table):
    if is_table:
        from_table(live, with_repair(flow(inbound=EU)), "(1, 'EU', '10')")
        run(live, "inbound")
        execute(live, "INSERT INTO t VALUES (2, 'EU', '20')")
        run(live, "repair")
        execute(live, MOVE)
        held = live.run("inbound")
    else:
        live.apply(with_repair(only("EU")))
        deliver(live, "2026-01", (1, "EU", 10))
        live.run("repair", csv((2, "EU", 20)))
        held = deliver(live, "2026-02", (2, "US", 20))
    assert [hold[:2] for hold in holds(held)] == [("WATCH", 1)]
    assert (remedy(live, held, 1)["light"], sales(live)) == ("green", {"1": "10"})


def test_a_snapshot_deletes_what_a_repair_has_written_but_not_a_history_from_before_it_began(live):
    from_table(live, with_repair(flow(inbound=SNAPSHOT)), "(1, 'EU', '10'), (2, 'EU', '20'), (9, 'EU', '9')")
    run(live, "repair")
    execute(live, "DELETE FROM t WHERE id = 9")
    run(live, "inbound")
    execute(live, "INSERT INTO t VALUES (5, 'EU', '5')")
    run(live, "repair")
    execute(live, "DELETE FROM t WHERE id IN (1, 5)")
    run(live, "inbound")
    assert sales(live) == {"2": "20", "9": "9"}


def test_snapshots_of_two_filters_spare_each_other_s_keys(live):
    us = SNAPSHOT | {"filter": {"region": [{"low": "US"}]}}
    from_table(live, with_repair(flow(inbound=SNAPSHOT | EU), **us))
    run(live, "inbound")
    execute(live, MOVE)
    run(live, "repair", "inbound")
    assert rows(live) == ["1 EU", "2 US"]


def test_so_do_loads_that_are_given_their_own_files(live):
    live.apply(with_repair(flow(inbound=SNAPSHOT)))
    live.run("inbound", csv((1, "EU", 1), (2, "EU", 2)))
    live.run("repair", csv((2, "US", 2), (3, "US", 3)))
    live.run("inbound", csv((1, "EU", 1)))
    assert rows(live) == ["1 EU", "2 US", "3 US"]


@pytest.mark.parametrize("mode", ["delta", "full"])
def test_the_old_row_of_a_record_that_moves_is_held_once(live, mode):
    from_table(live, with_repair(flow(store=BY_REGION, inbound={"mode": mode})))
    run(live, "inbound", "inbound", "repair")
    execute(live, MOVE)
    assert holds(held := live.run("inbound")) == [("WATCH", 13, ['id "2", region "EU"'])]
    assert (remedy(live, held, 1)["light"], rows(live)) == ("green", ["1 EU", "2 US"])
    execute(live, "UPDATE t SET region = 'UK' WHERE id = 1")
    run(live, "inbound")
    assert rows(live) == ["1 UK", "2 US"]


def test_a_full_load_from_a_store_may_keep_every_state(live):
    live.apply(flow(second=STANDARD | BY_REGION, outbound={"mode": "full"}))
    for records in ([(1, "EU", 1), (2, "EU", 2)], [(1, "", "", "D"), (3, "EU", 3)]):
        live.run("inbound", csv(*records))
        run(live, "outbound")
    live.run("inbound", csv((2, "US", 2)))
    assert holds(held := live.run("outbound")) == [("WATCH", 13, ['id "2", region "EU"'])]
    assert remedy(live, held, 2)["light"] == "green"
    run(live, "outbound")
    assert rows(live, "summary") == ["1 EU", "2 EU", "2 US", "3 EU"]


def test_a_full_load_s_record_that_moves_by_way_of_the_error_stack_is_held(live):
    from_table(live, flow(store=BY_REGION, inbound={"mode": "full", "on_error": "continue"}))
    run(live, "inbound")
    execute(live, "UPDATE t SET region = 'US', amount = 'bad' WHERE id = 2")
    run(live, "inbound")
    live.ok("errors", "inbound", "--where", "id=2", "--set", "amount=20")
    assert holds(held := live.result("repost", "inbound")) == [("WATCH", 13, ['id "2", region "EU"'])]
    assert (remedy(live, held, 1)["light"], rows(live)) == ("green", ["1 EU", "2 US"])
