"""A record that moves or shrinks leaves no row of a migration, nor of the load that a full load repairs."""

import pytest

from tests.loads.steps.safeguards.appended.test_inbound_layer import EU, execute, from_table
from tests.loads.steps.safeguards.dropped.test_stale_rows import (
    CONTRACT,
    MONTHS,
    SPREAD,
    holds,
    remedied,
    spreading,
    total,
)
from tests.loads.steps.safeguards.groups.test_earlier_records import BY_BOTH
from tests.loads.steps.safeguards.moved.test_moved_lines import from_file
from tests.loads.steps.safeguards.shares.test_inherited_rows import migrate
from tests.loads.steps.safeguards.shares.test_repair_loads import MOVE, rows, run, with_repair
from tests.support.layers import RULES, csv, flow

THREE = "(1, 'EU', '10'), (2, 'EU', '20'), (3, 'US', '30')"


@pytest.mark.parametrize("has_data", [True, False])
def test_a_migrated_record_moves_and_is_deleted(live, has_data):
    from_table(live, flow(store=BY_BOTH), THREE)
    migrate(live)
    if not has_data:
        live.ok("run", "inbound", "--no-data")
    execute(live, MOVE)
    assert holds(held := live.run("inbound")) == [("WATCH", 13, 'id "2", region "EU"')]
    assert remedied(live, held, 1) == "published"
    execute(live, "DELETE FROM t WHERE id = 1")
    run(live, "inbound", "inbound")
    assert rows(live) == ["2 US", "3 US"]


def test_loads_that_use_the_same_numbers_for_their_own_regions_stay_green(live):
    from_table(live, flow(store=BY_BOTH))
    migrate(live, rules=RULES | {"region": "'UK'"})
    run(live, "inbound")
    execute(live, "UPDATE t SET amount = '11'")
    run(live, "inbound")
    assert rows(live) == ["1 EU", "1 UK", "2 EU", "2 UK", "3 UK"]


def test_a_file_cuts_a_contract_whose_months_were_migrated(live):
    content = spreading({"type": "file"}, CONTRACT, {"expert_routine": SPREAD})
    content["sources"]["old"] = {"type": "file", "fields": MONTHS}
    copying = {"source": "old", "target": "near_months", "rules": {name: name for name in MONTHS}}
    content["transformations"]["from_old"] = copying
    content["loads"]["migration"] = {"transformation": "from_old"}
    live.apply(content)
    live.run("migration", "id,month,amount\n1,202601,10\n1,202602,10\n1,202603,10\n2,202603,5\n")
    held = live.run("near", "id,first,last,amount\n1,2026-01-01,2026-02-28,20\n")
    assert holds(held) == [("WATCH", 13, 'id "1", month "202603"')]
    assert (remedied(live, held, 1), total(live, "near")) == ("published", "25")


def test_a_repair_moves_the_delta_s_record_unless_that_keeps_a_history(live):
    content = with_repair(flow(store=BY_BOTH), filter={"region": [{"low": "US"}]})
    from_table(live, content, THREE)
    run(live, "inbound")
    execute(live, MOVE)
    assert holds(held := live.run("repair")) == [("WATCH", 13, 'id "2", region "EU"')]
    assert remedied(live, held, 1) == "published"
    run(live, "repair", "inbound")
    assert rows(live) == ["1 EU", "2 US", "3 US"]
    live.apply({"loads": {"inbound": content["loads"]["inbound"] | {"repeats": "allow"}}})
    execute(live, "UPDATE t SET region = 'US'")
    run(live, "repair")
    assert rows(live) == ["1 EU", "1 US", "2 US", "3 US"]


def test_a_repair_reads_the_correction_of_one_of_the_delta_s_files(live):
    deliver = from_file(live, "m*.csv", mode="delta")
    live.apply({"loads": {"repair": {"transformation": "to"}}})
    live.write("m2.csv", csv(*((key, "UK", 1) for key in range(5, 15))))
    deliver("1,EU,10 2,EU,20 3,US,30 4,US,40", "m1.csv")
    file = live.write("m1_v2.csv", csv((1, "US", 10), (2, "EU", 20), (3, "US", 30), (4, "US", 40)))
    assert holds(held := live.run("repair", file)) == [("WATCH", 13, 'id "1", region "EU"')]
    assert remedied(live, held, 1) == live.run("repair", file)["state"] == "published"
    assert rows(live, "summary")[:2] == ["1 US", "2 EU"]


def test_a_repair_drops_the_delta_s_record_unless_that_keeps_such_rows(live):
    content = with_repair(flow(inbound=EU))
    from_table(live, content)
    run(live, "inbound")
    execute(live, MOVE)
    assert holds(held := live.run("repair")) == [("WATCH", 1, 'id "2"')]
    assert remedied(live, held, 1) == "published"
    run(live, "repair", "inbound")
    live.apply({"loads": {"inbound": content["loads"]["inbound"] | {"dropped_keys": "keep"}}})
    execute(live, "INSERT INTO t VALUES (3, 'EU', '30')")
    run(live, "inbound")
    execute(live, "UPDATE t SET region = 'US' WHERE id = 3")
    run(live, "repair")
    assert rows(live) == ["1 EU", "3 EU"]
