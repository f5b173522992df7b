"""A file is migrated into a cube, and then a delta brings the same records from elsewhere."""

from tests.admin.test_housekeeping import clean_up_after
from tests.databases.other import Other
from tests.loads.steps.safeguards.repeats.test_repeats import ROWS, TOTALS, holds, totals
from tests.support import layers

HELD = [("REPEAT", 5)]


def flow(**fields):
    flow = layers.flow()
    flow["sources"]["old"] = {"type": "file", "path": "old*.csv", "fields": layers.FIELDS}
    flow["stores"]["summary"]["fields"] |= fields
    rules = {"region": "region", "amount": "amount"}
    flow["transformations"]["from_old"] = {"source": "old", "target": "summary", "rules": rules}
    flow["loads"]["migrate"] = {"transformation": "from_old"}
    return flow


def test_the_init_takes_the_place_of_a_migration_also_after_housekeeping(live):
    live.apply(flow())
    live.write("old.csv", layers.csv(*ROWS))
    number = live.run("migrate")["request"]
    live.run("inbound", layers.csv(*ROWS, (5, "JP", 5)))
    request = live.run("outbound")
    assert (holds(request), request["holds"][0]["count"]) == (HELD, 4)
    live.decide(request["request"], "red")
    clean_up_after(live, 400)  # The cube still has the migration's two totals.
    request = live.run("outbound")
    assert (holds(request), request["holds"][0]["count"], totals(live)) == (HELD, 2, TOTALS)
    assert "without data" not in request["holds"][0]["advice"]  # It would lose the fifth record.
    assert request["remedies"][0].startswith(f"Delete request {number} ")
    assert live.result("remedy", request["request"], 1)["state"] == "published"
    live.run("inbound", layers.csv((1, "EU", 11)))
    assert (holds(live.run("outbound")), totals(live)) == ([], {"EU": "31", "US": "70", "JP": "5"})


def test_migrated_totals_that_partly_come_again_are_kept_by_an_init_without_data(live):
    live.apply(flow())
    live.run("migrate", layers.csv((1, "EU", 30), (2, "US", 70), (3, "JP", 9)))
    live.run("inbound", layers.csv(*ROWS))
    request = live.run("outbound")
    assert holds(request) == HELD
    assert request["holds"][0]["examples"][0].startswith("2 of the 3 totals ")
    assert request["remedies"] == ["Add the same data again, now and later"]
    assert "init without data" in request["holds"][0]["advice"]
    live.decide(request["request"], "red")
    live.ok("run", "outbound", "--no-data")
    live.run("inbound", layers.csv((1, "EU", 11)))
    assert (holds(live.run("outbound")), totals(live)) == ([], {"EU": "31", "US": "70", "JP": "9"})


def test_other_amounts_and_fields_stay_green_and_a_table_may_repeat(live, tmp_path):
    lite = Other(f"sqlite:///{tmp_path / 'other.db'}")
    lite("CREATE TABLE t (id INTEGER, region TEXT, amount INTEGER)")
    lite.insert("t", *ROWS)
    both = flow(plan="dec(15,2)") | {"connections": {"db": lite.url}}
    for name, field in (("plans", "plan"), ("table", "amount")):
        table = {"table": "t"} if field == "amount" else {"query": "SELECT * FROM t"}
        both["sources"][name] = {"type": "sql", "connection": "db", "fields": layers.FIELDS} | table
        rules = {"region": "region", field: "amount"}
        both["transformations"][f"from_{name}"] = {"source": name, "target": "summary", "rules": rules}
        both["loads"][f"load_{name}"] = {"transformation": f"from_{name}"}
    live.apply(both)
    live.run("migrate", layers.csv(*ROWS))
    live.run("inbound", layers.csv((1, "EU", 10), (2, "EU", 21), (3, "US", 31), (4, "JP", 40)))
    assert [live.run(load)["state"] for load in ("outbound", "load_plans")] == ["published"] * 2
    request = live.run("load_table")
    assert holds(request) == HELD
    assert live.result("remedy", request["request"], 2)["state"] == "published"
    assert (holds(live.run("load_table")), totals(live)) == ([], {"EU": "121", "US": "241", "JP": "40"})
