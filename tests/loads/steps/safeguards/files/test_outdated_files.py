"""Rows that an outdated file, an earlier run or an earlier line leaves in a target that is overwritten."""

import pytest

from etlapp.loads.models import LoadMessage
from tests.loads.steps.safeguards.dropped.test_stale_rows import BY_ID, deliver, holds, remedied
from tests.support import layers
from tests.support.layers import csv, sales

JAN, LATER = {1: 10, 2: 20, 3: 30}, {1: 11, 2: 20}
RIGHT, HELD = {"1": "11", "2": "20"}, [("DELTA", 18, 'id "3"')]


def apply(live, path="in/*.csv", **load):
    flow = layers.flow(inbound=load)
    del flow["sources"]["file"]["record_mode"]
    flow["sources"]["file"]["path"] = path
    live.apply(flow)


def told(request, message_id, number):
    found = LoadMessage.objects.filter(request=request["request"], message_id=message_id, number=number)
    return "".join(found.values_list("text", flat=True))


def test_a_snapshot_of_two_whole_lists_is_held(live):
    apply(live, mode="snapshot")
    assert holds(deliver(live, open_01=JAN, other={3: 30, 7: 1, 8: 1})) == []
    (live.folder / "in/other.csv").unlink()
    request = deliver(live, open_02=LATER, parts={7: 1, 8: 1})
    assert holds(request) == HELD
    assert "open_01.csv by open_02.csv" in told(request, "DELTA", 18)
    (live.folder / "in/open_01.csv").unlink()
    assert (remedied(live, request, 1), sales(live)) == ("published", RIGHT | {"7": "1", "8": "1"})
    assert remedied(live, deliver(live, update={1: 12}), 2) == "published"
    assert (holds(live.run("inbound")), sales(live)) == ([], {"1": "12", "2": "20", "7": "1", "8": "1"})


def test_lists_of_one_name_are_told_apart_and_dropped_lines_count(live):
    for month, region in (("01", "EU"), ("02", "US")):
        (live.folder / "in" / month).mkdir(parents=True)
        live.write(f"in/{month}/open.csv", csv((1, "EU", 1), (2, region, 1), (3, region, 1)))
    apply(live, "in/*/open.csv", mode="snapshot", filter={"region": [{"low": "EU"}]})
    request = live.run("inbound")
    assert holds(request) == [("DELTA", 18, 'id "2"', 'id "3"')]
    assert "01/open.csv by 02/open.csv" in told(request, "DELTA", 18)
    apply(live, "in/02/*.csv", mode="snapshot", filter={"region": [{"low": "EU"}]})
    assert (remedied(live, request, 1), sales(live)) == ("published", {"1": "1"})


@pytest.mark.parametrize("mode", ["delta", "full", "snapshot"])
def test_two_versions_in_one_request_are_held(live, mode):
    apply(live, mode=mode)
    request = deliver(live, jan=JAN, jan_v2=LATER)
    assert holds(request) == HELD
    if mode != "delta":
        (live.folder / "in/jan.csv").unlink()
    assert (remedied(live, request, 1), sales(live)) == ("published", RIGHT)
    assert holds(deliver(live, feb={5: 1}, feb_v2={5: 2})) == []
    assert sales(live) == RIGHT | {"5": "2"}


def test_a_full_load_removes_what_it_has_loaded_from_the_earlier_version(live):
    apply(live, mode="full")
    deliver(live, jan=JAN)
    request = deliver(live, jan_v2=LATER)
    assert holds(request) == HELD
    (live.folder / "in/jan.csv").unlink()
    assert (remedied(live, request, 1), sales(live)) == ("published", RIGHT)
    assert (holds(live.run("inbound")), sales(live)) == ([], RIGHT)


@pytest.mark.parametrize("is_given", [True, False])
def test_a_full_load_is_held_if_a_new_version_lacks_keys(live, is_given):
    def load(name, rows):
        file = live.write(f"{name}.csv", csv(*((key, "EU", amount) for key, amount in rows.items())))
        request = live.run("inbound", file if is_given else None)
        file.unlink()
        return request

    apply(live, "*.csv", mode="full", on_error="continue")
    assert [holds(load(*each)) for each in (("jan", JAN | {4: 1}), ("feb", {9: 1}))] == [[], []]
    request = load("jan_v2", LATER | {4: "bad"})
    assert holds(request) == [("DELTA", 16, 'id "3"')]
    assert (remedied(live, request, 1), sales(live)) == ("published", RIGHT | {"4": "1", "9": "1"})
    assert [holds(load(*each)) for each in (("jan_v2", {1: 11}), ("mar", {8: 1, 9: 2}))] == [[], []]
    request = load("mar_v2", {8: 1})
    assert (holds(request), request["remedies"]) == ([("DELTA", 16, 'id "9"')], [])


@pytest.mark.parametrize("given", [["jan_v2"], ["jan"], ["jan", "jan_v2"]])
def test_a_version_is_known_by_its_name_if_either_file_is_handed_over(live, given):
    def load(name, rows):
        if name not in given:
            return deliver(live, **{name: rows})
        return live.run("inbound", live.write(f"{name}.csv", csv(*((k, "EU", v) for k, v in rows.items()))))

    apply(live)
    deliver(live, dec={9: 1})
    load("jan", JAN)
    request = load("jan_v2", LATER)
    assert holds(request) == [("DELTA", 16, 'id "3"')]
    assert remedied(live, request, 1) == "published"
    assert (holds(live.run("inbound")), sales(live)) == ([], RIGHT | {"9": "1"})


def test_a_full_load_tells_of_the_keys_that_it_no_longer_delivers(live):
    def apply_outbound(**load):
        live.apply(layers.flow(outbound={"mode": "full"} | load, second=BY_ID))

    apply_outbound()
    deliver(live, a=JAN)
    assert [told(live.run("outbound"), "DELTA", 19) for _ in range(2)] == ["", ""]
    live.run("inbound", csv((3, "", "", "D")))
    for request in (live.run("outbound"), live.run("outbound")):
        assert request["light"] == "green"
        assert '1 key. For example: id "3".' in told(request, "DELTA", 19)
    apply_outbound(filter={"id": [{"low": 1}]})
    assert [told(live.run("outbound"), "DELTA", 19) for _ in range(2)] == ["", ""]
    apply_outbound(mode="snapshot")
    assert (holds(live.run("outbound")), sales(live, "summary")) == ([], {"1": "10", "2": "20"})


def test_a_later_line_that_is_dropped_is_counted(live):
    lines = csv((1, "EU", 1), (1, "US", 2), (2, "US", 3), (2, "EU", 4), (3, "US", 5))
    apply(live, mode="full", filter={"region": [{"low": "EU"}]})
    request = live.run("inbound", lines)
    assert (request["light"], sales(live)) == ("green", {"1": "1", "2": "4"})
    assert '1 key. For example: id "1".' in told(request, "WATCH", 21)
    apply(live, mode="full", filter={"region": [{"low": "EU"}]}, dropped_keys="remove")
    assert (told(live.run("inbound", lines), "WATCH", 21), sales(live)) == ("", {"2": "4"})
