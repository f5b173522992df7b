"""A delta sees to the rows that a one-off load wrote before it began."""

import pytest

from tests.loads.test_dropped_keys import deliver, only, remedy
from tests.loads.test_inbound_layer import EU, STANDARD, execute, from_table, holds
from tests.loads.test_repair_loads import MOVE, run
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
    live.apply(flow(second=STANDARD, outbound=REMOVING))
    migrate(live, "summary")

    def summary_after(*rows):
        live.run("inbound", csv(*rows))
        run(live, "outbound")
        return set(sales(live, "summary"))

    assert summary_after((1, "US", 10), (3, "US", 30)) == {"2", "3"}
    assert summary_after((2, "US", 20)) == {"3"}
    live.run("migration", csv((4, "EU", 40)))
    assert summary_after((4, "US", 40)) == {"3", "4"}
