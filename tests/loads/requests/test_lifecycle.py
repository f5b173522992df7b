import pytest

from etlapp.loads.models import DataPackage
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.edits import edit_row
from tests.support import orders
from tests.support.orders import csv, stored
from tests.support.programs import wait_until

pytestmark = pytest.mark.usefixtures("real_worker")

WARNS_OF_20 = orders.start_routine(
    'ctx.monitor.warning("Division 20", records=source_package[source_package.division == "20"])'
)


def start(live, text):
    return lifecycle.start_request("load_orders", "tester", live.write(f"{hash(text)}.csv", text)).pk


@pytest.fixture
def held(live):
    live.apply(orders.flow(start_routine=WARNS_OF_20))
    return live.run("load_orders", csv((1, 20, 1), (2, 20, 2)))["request"]


@pytest.mark.parametrize(("light", "kept"), [("green", [("2", "20", "2.00")]), ("red", [])])
def test_a_request_behind_a_yellow_one_waits_and_publishes_after_it(live, held, light, kept):
    later = live.run("load_orders", csv((1, 10, 5)))
    assert (later["light"], later["state"], later["waits_for"]) == ("yellow", "waiting", held)
    assert stored(live) == []
    assert f"request {held}" in live.refused("decide", later["request"], "green", "--reason", "Hurry")

    live.decide(held, light)
    assert live.show(later["request"])["state"] == "published"
    assert stored(live) == [("1", "10", "5.00"), *kept]


def test_a_later_request_that_is_set_green_still_waits_for_its_turn(live, held):
    later = live.run("load_orders", csv((1, 20, 5)))["request"]
    assert live.decide(later, "green")["state"] == "waiting"
    live.decide(held, "green")
    assert stored(live)[0] == ("1", "20", "5.00")


def test_a_quick_request_does_not_overtake_a_slow_one(live):
    gate = live.folder / "gate"
    live.apply(orders.flow(start_routine=orders.gated(gate, when="source_package.amount.iloc[0] == 1")))
    slow, quick = start(live, csv((1, 10, 1))), start(live, csv((1, 10, 2)))
    live.wait_for(quick, lambda request: request["waits_for"] == slow)
    assert stored(live) == []
    gate.touch()
    live.wait_for(quick)
    assert live.query("SELECT RECORDMODE, amount FROM orders__changes ORDER BY SEQUENCE") == [
        ("N", "1.00"),
        ("X", "-1.00"),
        ("", "2.00"),
    ]


def test_a_key_ends_at_its_last_record_whichever_package_finishes_first(live):
    gate = live.folder / "gate"
    load = {"package_size": 1, "duplicates": "last"}
    live.apply(orders.flow(start_routine=orders.gated(gate, "ctx.datapakid == 1"), load=load))
    number = start(live, csv((1, 10, 1), (1, 10, 2), (1, 10, 3)))
    live.wait_for(number, lambda request: request["records"]["written"] == 2)
    gate.touch()
    live.wait_for(number)
    assert stored(live) == [("1", "10", "3.00")]


def test_a_decision_needs_a_reason(live, held):
    assert "reason" in live.refused("decide", held, "green", "--reason", " ")
    assert live.show(held)["state"] == "held"


def test_a_red_request_cannot_be_set_green(live):
    live.apply(orders.flow())
    red = live.run("load_orders", csv((1, 10, "x")))["request"]
    assert "restart" in live.refused("decide", red, "green", "--reason", "Fine")


def test_a_cancelled_request_leaves_nothing_and_can_be_restarted(live):
    gate = live.folder / "gate"
    live.apply(orders.flow(start_routine=orders.gated(gate, "ctx.datapakid == 2"), load={"package_size": 1}))
    number = start(live, orders.DIVISIONS)
    live.wait_for(number, lambda request: request["records"]["written"] == 3)
    live.ok("cancel", number)
    cancelled = live.show(number)
    assert (cancelled["state"], cancelled["records"]["unprocessed"]) == ("cancelled", 1)
    assert stored(live) == []
    assert "nothing to cancel" in live.refused("cancel", number)

    gate.touch()
    assert live.result("restart", number)["records"]["written"] == 4
    assert len(stored(live)) == 4


def test_a_restart_runs_only_the_failed_packages_on_the_pinned_code(live):
    repaired = live.folder / "repaired"
    routine = orders.start_routine(f"""
        import os, time
        if ctx.datapakid == 2 and not os.path.exists({str(repaired)!r}):
            raise RuntimeError("Not yet")
    """)
    live.apply(orders.flow(start_routine=routine, load={"package_size": 2}))
    number = live.run("load_orders", orders.DIVISIONS)["request"]
    first_package = DataPackage.objects.values().get(request=number, number=1)
    live.apply(orders.flow(rules={"amount": "amount * 100"}, load={"package_size": 2}))
    repaired.touch()

    restarted = live.result("restart", number)
    assert (restarted["state"], orders.errors(restarted)) == ("published", [])
    assert DataPackage.objects.values().get(request=number, number=1) == first_package
    assert live.query("SELECT sum(amount) FROM orders") == [("10.00",)]


def test_a_restart_on_the_current_definitions_runs_every_staged_package(live):
    live.apply(orders.flow(rules={"amount": "1 / (amount - 4)"}, load={"package_size": 2}))
    file = live.write("once.csv", orders.DIVISIONS)
    number = live.run("load_orders", file)["request"]
    file.unlink()
    assert live.result("restart", number)["light"] == "red"
    live.apply(orders.flow(rules={"amount": "amount * 100"}, load={"package_size": 2}))
    assert live.result("restart", number, "--current")["light"] == "green"
    assert live.query("SELECT sum(amount) FROM orders") == [("1000.00",)]


def test_a_restart_reads_the_source_again_if_extraction_failed(live):
    live.apply(orders.flow())
    number = live.run("load_orders")["request"]
    live.write("orders.csv", orders.DIVISIONS)
    restarted = live.result("restart", number)
    assert (restarted["records"]["read"], orders.errors(restarted)) == (4, [])


def test_a_restart_is_refused_behind_a_later_request_that_is_not_red(live):
    live.apply(orders.flow())
    red = live.run("load_orders")["request"]
    green = live.run("load_orders", orders.DIVISIONS)["request"]
    assert f"request {green}" in live.refused("restart", red)
    assert "only a red request" in live.refused("restart", green)


def test_a_flood_keeps_its_exact_count_and_its_first_thousand(live):
    gate = live.folder / "gate"
    routine = (
        orders.gated(gate, "ctx.datapakid == 1")
        + '\n    ctx.monitor.info("No. {id}", records=source_package)'
    )
    live.apply(orders.flow(start_routine=routine, load={"package_size": 700}))
    number = start(live, csv(*((n, 10, 1) for n in range(2500))))
    live.wait_for(number, lambda request: request["records"]["written"] == 1800)
    gate.touch()
    request = live.wait_for(number)
    assert {"type": "I", "id": "ZZZ", "number": 1, "count": 2500} in request["message_counts"]
    assert [found["text"] for found in orders.messages(request, "ZZZ")] == [f"No. {n}" for n in range(1000)]


def test_a_held_request_publishes_into_a_store_that_was_widened_meanwhile(live, held):
    wider = {"id": "int", "division": "char(5)", "amount": "dec(20,3)", "note": "text"}
    live.apply(orders.flow(store={"fields": wider}))
    assert live.decide(held, "green")["state"] == "published"
    assert live.query("SELECT * FROM orders ORDER BY id")[0] == ("1", "20", "1.000", "")


def test_a_held_request_turns_red_if_its_store_got_another_key(live, held):
    live.apply(orders.flow(store={"key": ["division"]}))
    live.refused("decide", held, "green", "--reason", "Fine")
    assert "has changed since" in orders.errors(live.show(held))[0]
    assert stored(live) == []


def test_an_edit_of_a_reference_table_is_a_request(live):
    added = edit_row("TCURX", {"CURRKEY": "XYZ", "CURRDEC": "4"}, "tester")
    removed = edit_row("TCURX", {"CURRKEY": "JPY"}, "tester", delete=True)
    wait_until(lambda: live.show(removed.pk)["light"] != "running", "the edits")
    assert live.show(added.pk)["state"] == "published"
    assert live.query("SELECT * FROM TCURX WHERE CURRKEY IN ('XYZ', 'JPY')") == [("XYZ", "4")]
