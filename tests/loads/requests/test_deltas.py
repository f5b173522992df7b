import pytest

from etlapp.loads.models import DataPackage
from etlapp.loads.warehouse import storage
from tests.support import layers, orders
from tests.support.layers import csv, sales, summary

STANDARD = {"type": "standard", "key": ["id"]}
APPEND = {"type": "append"}
WARNING = {"start_routine": orders.start_routine('ctx.monitor.warning("Look")')}


def load_each(live, *amounts):
    return [live.run("inbound", csv((1, "EU", amount)))["request"] for amount in amounts]


def test_a_delta_takes_all_new_activations_as_one_request_in_order(live):
    live.apply(layers.flow(second=APPEND, outbound={"package_size": 2}))
    live.run("outbound")
    load_each(live, 10, 30, 25)
    assert live.run("outbound")["records"]["read"] == 5
    arrived = live.query("SELECT RECORDMODE, amount::INT FROM summary__changes ORDER BY SEQUENCE")
    assert arrived == [("N", "10"), ("X", "-10"), ("", "30"), ("X", "-30"), ("", "25")]
    assert live.run("outbound")["records"]["read"] == 0


def test_the_target_ends_right_behind_a_routine_that_sorts(live):
    sorting = {"start_routine": orders.start_routine('return source_package.sort_values("amount")')}
    live.apply(layers.flow(second=STANDARD, onward=sorting))
    live.run("outbound")
    load_each(live, 10, 30, 25)
    live.run("outbound")
    assert sales(live, "summary") == {"1": "25"}


def test_the_first_delta_and_a_full_load_read_the_active_table(live):
    live.apply(layers.flow())
    load_each(live, 10, 30)
    assert live.run("outbound")["records"]["read"] == 1
    live.run("inbound", csv((1, "US", 70), (2, "EU", 5)))
    live.run("outbound")
    assert summary(live) == {"EU": "5", "US": "70"}
    live.apply(layers.flow(outbound={"mode": "full"}))
    assert live.run("outbound")["records"]["read"] == 2


def test_request_by_request_makes_a_request_of_each_activation(live):
    live.apply(layers.flow(outbound={"request_by_request": True}))
    live.run("outbound")
    sources = load_each(live, 10, 30, 25)
    last = live.run("outbound")["request"]
    steps = [live.show(number) for number in range(last - 2, last + 1)]
    assert [step["records"]["read"] for step in steps] == [1, 2, 2]
    assert [step["pointer_after"] for step in steps] == [f"request {number}" for number in sources]
    assert summary(live) == {"EU": "25"}


def test_loads_that_share_a_store_each_have_their_own_pointer(live):
    flow = layers.flow()
    flow["loads"]["twin"] = flow["loads"]["outbound"] | {"repeats": "allow"}
    live.apply(flow)
    load_each(live, 10)
    live.run("outbound")
    load_each(live, 30)
    assert [live.run(load)["records"]["read"] for load in ("outbound", "twin")] == [2, 1]
    assert summary(live) == {"EU": "60"}


def test_a_delta_is_refused_while_the_last_is_undecided_and_reads_a_red_ones_data_again(live):
    live.apply(layers.flow(onward=WARNING))
    load_each(live, 10)
    held = live.run("outbound")["request"]
    assert f"Request {held} of outbound is still held" in live.refused("run", "outbound")
    live.decide(held, "red")
    assert live.show(held)["pointer_after"] is None
    live.decide(live.run("outbound")["request"], "green")
    assert summary(live) == {"EU": "10"}


def test_a_delta_over_files_takes_each_content_once_in_name_order(live):
    live.apply(layers.flow())
    (live.folder / "in").mkdir()
    live.write("in/b.csv", csv((1, "EU", 2)))
    live.write("in/a.csv", csv((1, "EU", 1)))
    assert live.run("inbound")["records"]["read"] == 2
    live.write("in/a (1).csv", csv((1, "EU", 1)))
    (live.folder / "in/b.csv").touch()
    assert live.run("inbound")["records"]["read"] == 0
    assert sales(live) == {"1": "2"}


@pytest.mark.parametrize(("store", "light"), [(STANDARD, "green"), (APPEND | {"key": []}, "yellow")])
def test_a_changed_file_is_yellow_where_rows_add_up(live, store, light):
    live.apply(layers.flow(store=store))
    live.run("inbound", live.write("day.csv", csv((1, "EU", 1))))
    assert live.run("inbound", live.write("day.csv", csv((1, "EU", 1), (2, "EU", 2))))["light"] == light


def test_manual_activation_takes_the_loaded_requests_together(live):
    live.apply(layers.flow(store={"activation": "manual"}))
    numbers = load_each(live, 10, 30)
    assert [live.show(number)["state"] for number in numbers] == ["loaded", "loaded"]
    assert sales(live) == {}
    live.ok("activate", "sales")
    assert [live.show(number)["state"] for number in numbers] == ["published", "published"]
    assert live.query("SELECT RECORDMODE, amount FROM sales__changes") == [("N", "30.00")]
    assert "No request waits" in live.refused("activate", "sales")
    assert f"activated together with request {numbers[1]}" in live.refused("delete", numbers[1])


def test_a_failed_manual_activation_leaves_its_requests_loaded(live):
    fields = layers.FIELDS | {"amount": "dec(3,1)"}
    summing = {"rules": layers.RULES | {"amount": {"formula": "amount", "aggregation": "sum"}}}
    live.apply(layers.flow(store={"activation": "manual", "fields": fields}, to_store=summing))
    load_each(live, 60, 70)
    assert "does not fit" in live.refused("activate", "sales")
    live.apply(layers.flow(store={"activation": "manual"}, to_store=summing))
    live.ok("activate", "sales")
    assert sales(live) == {"1": "130"}


def test_a_semantic_key_keeps_equal_values_in_one_package_in_order(live):
    live.apply(layers.flow(inbound={"semantic_key": ["region"], "package_size": 2}))
    number = live.run("inbound", csv(*((n, region, 1) for n, region in enumerate("ABAAC", 1))))["request"]
    staged = [storage().read_arrow(p.staged["path"]) for p in DataPackage.objects.filter(request=number)]
    assert [rows["id"].to_pylist() for rows in staged] == [["1", "3", "4"], ["2", "5"]]


def test_a_key_ends_at_its_last_record_across_semantic_packages(live):
    live.apply(layers.flow(inbound={"semantic_key": ["region"], "package_size": 1}))
    live.run("inbound", csv((1, "B", 1), (1, "A", 2), (2, "A", 3), (2, "B", 4)))
    assert sales(live) == {"1": "2", "2": "4"}


def test_a_failing_source_behind_a_semantic_key_keeps_its_message(live):
    live.apply(layers.flow(inbound={"semantic_key": ["region"]}))
    (live.folder / "in").mkdir()
    live.write("in/a.csv", csv((1, "EU", 1)))
    live.write("in/b.csv", "id,area,amount,mode\n1,EU,1,\n")
    request = live.run("inbound")
    assert (request["light"], request["records"]["read"]) == ("red", 0)
    assert "region" in orders.errors(request)[0]


class TestSnapshots:
    @pytest.fixture
    def live(self, live):
        flow = layers.flow(inbound={"mode": "snapshot", "on_error": "continue"})
        flow["loads"]["other"] = {"transformation": "to_sales"}
        live.apply(flow)
        live.run("other", csv((9, "EU", 9)))
        self.load(live, 1, 2, 3, 4)
        return live

    def load(self, live, *keys):
        return live.run("inbound", csv(*((key, "EU", 1) for key in keys)))

    def test_it_deletes_only_the_keys_that_it_wrote_and_no_longer_delivers(self, live):
        assert self.load(live, 1, 2, 5)["light"] == "green"
        assert sorted(sales(live)) == ["1", "2", "5", "9"]
        assert live.query("SELECT id FROM sales__changes WHERE RECORDMODE = 'R' ORDER BY id") == [
            ("3",),
            ("4",),
        ]

    @pytest.mark.parametrize("keys", [(1,), ()])
    def test_deleting_more_than_half_or_an_empty_source_is_yellow(self, live, keys):
        request = self.load(live, *keys)
        assert (request["light"], len(sales(live))) == ("yellow", 5)
        assert live.decide(request["request"], "green")["state"] == "published"
        assert sorted(sales(live)) == [*map(str, keys), "9"]

    def test_with_a_rejected_record_it_deletes_nothing_and_the_next_one_catches_up(self, live):
        request = self.load(live, 1, 2, "x", 5)
        assert request["light"] == "yellow"
        live.decide(request["request"], "green")
        assert sorted(sales(live)) == ["1", "2", "3", "4", "5", "9"]
        self.load(live, 1, 2, 3)
        assert sorted(sales(live)) == ["1", "2", "3", "9"]
