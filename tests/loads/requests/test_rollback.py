import json

from tests.support import layers
from tests.support.layers import csv, sales, summary


def test_deleting_the_last_request_restores_the_store_its_log_and_the_pointer(live):
    live.apply(layers.flow())
    live.run("inbound", csv((1, "EU", 10), (2, "EU", 20)))
    file = live.write("second.csv", csv((1, "EU", 11), (2, "", "", "D"), (3, "EU", 30)))
    second = live.run("inbound", file)["request"]
    live.ok("delete", second)
    assert (live.show(second)["light"], live.show(second)["state"]) == ("red", "deleted")
    assert sales(live) == {"1": "10", "2": "20"}
    assert live.query("SELECT count(*) FROM sales__changes") == [("2",)]
    assert live.run("inbound", file)["records"]["read"] == 3
    assert "deleted" in live.refused("delete", second)
    assert "deleted" in live.refused("restart", second)


def test_later_and_downstream_requests_are_named_and_go_only_when_confirmed(live):
    live.apply(layers.flow())
    live.run("inbound", csv((1, "EU", 10)))
    live.run("outbound")
    doomed = live.run("inbound", csv((1, "US", 70)))["request"]
    fetched = live.run("outbound")["request"]
    later = live.run("inbound", csv((2, "EU", 5)))["request"]

    refusal = live.refused("delete", doomed)
    assert f"Request {fetched} (outbound into summary) has fetched" in refusal
    assert f"Request {later} (inbound into sales)" in refusal
    assert summary(live) == {"US": "70"}

    assert live.ok("delete", doomed, "--yes") == f"Deleted requests {doomed}, {fetched}, {later}.\n"
    assert (sales(live), summary(live)) == ({"1": "10"}, {"EU": "10"})
    live.run("inbound", csv((1, "EU", 12)))
    live.run("outbound")
    assert summary(live) == {"EU": "12"}


def test_any_full_request_can_leave_an_append_store_alone(live):
    live.apply(layers.flow(store={"type": "append", "key": []}, inbound={"mode": "full"}))
    numbers = [live.run("inbound", csv((key, "EU", key)))["request"] for key in (1, 2, 4)]
    live.ok("delete", numbers[1])
    live.run("outbound")
    assert (sorted(sales(live)), summary(live)) == (["1", "4"], {"EU": "5"})


def test_a_store_refuses_a_lossy_change_until_its_data_is_deleted(live):
    live.apply(layers.flow())
    number = live.run("inbound", csv((1, "EU", 10)))["request"]
    narrower = layers.flow(store={"fields": layers.FIELDS | {"amount": "dec(9,0)"}})
    assert "amount" in live.refused("apply", live.write("narrow.yaml", json.dumps({"format": 1} | narrower)))
    live.ok("delete", number)
    live.apply(narrower)
    live.run("inbound", csv((1, "EU", "11.00")))
    assert live.query("SELECT amount FROM sales") == [("11",)]


def test_a_request_stays_in_a_cube_whose_total_would_not_fit_without_it(live):
    def cube(amount):
        store = {"type": "cube", "key": ["id", "region"], "fields": layers.FIELDS | {"amount": amount}}
        return layers.flow(store=store, inbound={"mode": "full"})

    live.apply(cube("dec(2,0)"))
    numbers = [live.run("inbound", csv((1, "EU", amount)))["request"] for amount in (90, -80, 70)]
    assert 'amount would come to 160 for the key id "1"' in live.refused("delete", numbers[1])
    assert (live.show(numbers[1])["state"], sales(live)) == ("published", {"1": "80"})
    live.apply(cube("dec(3,0)"))
    live.ok("delete", numbers[1])
    assert sales(live) == {"1": "160"}


def test_corrections_wait_again_when_the_files_of_a_deleted_request_are_read_again(live):
    live.apply(layers.flow(inbound={"on_error": "continue"}))
    (live.folder / "in").mkdir()
    live.write("in/1.csv", layers.csv((1, "EU", 10), (2, "EU", "bad")))
    first = live.run("inbound")["request"]
    live.write("in/2.csv", layers.csv((3, "EU", 30), (4, "EU", "bad")))
    live.run("inbound")
    for key in (2, 4):
        live.ok("errors", "inbound", "--where", f"id={key}", "--set", f"amount={key}0")
    live.ok("repost", "inbound")
    live.ok("delete", first, "--yes")
    live.write("in/1.csv", layers.csv((5, "EU", "bad"), (2, "EU", "bad"), (1, "EU", 11)))
    live.run("inbound")
    assert sorted(layers.stack(live)) == [("2", "20"), ("4", "40"), ("5", "bad")]
    live.command("repost", "inbound")
    assert layers.sales(live) == {"1": "11", "2": "20", "3": "30", "4": "40"}
