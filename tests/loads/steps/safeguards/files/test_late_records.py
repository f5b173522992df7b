"""A late file meets a later one in a record that was rejected or dropped."""

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.appended.test_inbound_layer import EU, amounts, both, layers
from tests.loads.steps.safeguards.dropped.test_dropped_keys import deliver, only
from tests.loads.steps.safeguards.dropped.test_snapshot_keys import holds
from tests.support.layers import sales
from tests.support.stacks import repost

LATE = ("DELTA", 9, 1)


@pytest.mark.parametrize(
    ("later", "late", "reposts"),
    [("bad", 2, True), ("bad", 2, False), (3, "bad", False), ("bad", "worse", False)],
)
def test_a_rejected_record_counts(live, later, late, reposts):
    live.apply(only("EU", on_error="continue"))
    deliver(live, 3, (1, "EU", later))
    if reposts:
        repost(live, 3, "inbound")
    assert deliver(live, 1, (7, "EU", 7), (8, "US", 8))["light"] == "green"
    request = deliver(live, 2, (1, "EU", late))
    assert holds(request) == [LATE]
    assert live.result("remedy", request["request"], 1)["light"] == "green"
    for wrong, right in ((later, 3), (late, 2)):
        if isinstance(wrong, str) and not reposts:
            live.ok("errors", "inbound", "--where", f"amount={wrong}", "--set", f"amount={right}")
    assert reposts or live.result("repost", "inbound")["light"] == "green"
    assert sales(live) == {"1": "3", "7": "7"}


def test_a_key_that_only_a_correction_tells_holds_the_repost(live):
    live.apply(only("EU", on_error="continue"))
    deliver(live, 3, (1, "EU", 3))
    assert deliver(live, 2, ("one", "EU", 2))["light"] == "green"
    live.ok("errors", "inbound", "--where", "id=one", "--set", "id=1")
    request = live.result("repost", "inbound")
    assert holds(request) == [LATE]
    live.decide(request["request"], "red")
    live.ok("pointer", "inbound", "--reset", "--yes")
    live.run("inbound")
    request = live.result("repost", "inbound")
    assert holds(request) == [("STACK", 2, 1)]  # It asks whether the key is right.
    live.decide(request["request"], "green")
    assert sales(live) == {"1": "3"}


def test_a_late_file_that_was_let_win_is_reposted_without_a_question(live):
    live.apply(only("EU", on_error="continue"))
    deliver(live, 3, (1, "EU", 3))
    live.decide(deliver(live, 2, (1, "EU", "bad"))["request"], "green")
    assert (repost(live, 2, "inbound")["light"], sales(live)) == ("green", {"1": "2"})


@pytest.mark.parametrize("expires", [False, True])
def test_a_dropped_record_of_the_later_file_counts(live, expires):
    live.apply(only("EU", dropped_keys="remove"))
    deliver(live, 3, (1, "US", 3), (2, "US", 3))
    assert deliver(live, 1, (2, "US", 1), (7, "EU", 7))["light"] == "green"
    if expires:
        clean_up_after(live, 400)
    request = deliver(live, 2, (1, "EU", 2))
    assert holds(request) == [LATE]
    assert (live.result("remedy", request["request"], 1)["light"], sales(live)) == ("green", {"7": "7"})


def test_a_dropped_record_of_the_late_file_removes_no_later_row_unasked(live):
    live.apply(only("EU"))
    deliver(live, 3, (1, "EU", 3))
    request = live.result("remedy", deliver(live, 2, (1, "US", 2))["request"], 1)
    assert holds(request) == [LATE]
    assert (live.result("remedy", request["request"], 1)["light"], sales(live)) == ("green", {"1": "3"})


def test_dropped_records_do_not_count_where_their_rows_are_kept(live):
    live.apply(only("EU", dropped_keys="keep"))
    deliver(live, 3, (1, "US", 3), (2, "EU", 3))
    assert deliver(live, 2, (1, "EU", 2), (2, "US", 2))["light"] == "green"
    assert sales(live) == {"1": "2", "2": "3"}


@pytest.mark.parametrize("case", ["later waits", "later reposted", "later dropped", "late reposted"])
def test_they_count_behind_an_append_store(live, case):
    live.apply(layers(inbound=EU | {"on_error": "continue", "dropped_keys": "remove"}))
    both(live, 3, {"later dropped": (1, "US", 3), "late reposted": (1, "EU", 3)}.get(case, (1, "EU", "bad")))
    if case == "later reposted":
        repost(live, 3, "inbound")
    assert both(live, 1, (7, "EU", 7))["light"] == "green"
    request = both(live, 2, (1, "EU", "bad" if case == "late reposted" else 2))
    if case == "late reposted":
        repost(live, 2, "inbound")
        request = live.run("outbound")
    assert holds(request) == [LATE]
    live.decide(request["request"], "red")
    live.ok("delete", request["holds"][0]["advice"].split("delete request ")[1].split(",")[0], "--yes")
    both(live)
    if case != "later dropped":
        repost(live, 3 if case == "later waits" else None, "inbound")  # A correction outlasts the deletion.
    assert live.run("outbound")["light"] == "green"
    assert amounts(live) == {7: 7} | ({} if case == "later dropped" else {1: 3})


def after_a_late_winner(live):
    live.apply(only("EU"))
    deliver(live, 3, (1, "EU", 40))
    deliver(live, 5, (7, "EU", 7))
    live.decide(deliver(live, 2, (1, "EU", 45))["request"], "green")
    live.ok("pointer", "inbound", "--reset", "--yes")


@pytest.mark.parametrize("remedy", [1, 2, None])
def test_an_init_asks_before_a_late_file_that_was_let_win_loses(live, remedy):
    after_a_late_winner(live)
    request = live.run("inbound")
    assert holds(request) == [LATE]
    if remedy == 1:
        (live.folder / "in/2.csv").rename(live.folder / "in/4.csv")
    if remedy:
        assert live.result("remedy", request["request"], remedy)["light"] == "green"
    else:
        live.decide(request["request"], "green")
    live.ok("pointer", "inbound", "--reset", "--yes")
    assert (live.run("inbound")["light"], sales(live)) == ("green", {"1": "45" if remedy else "40", "7": "7"})


def test_it_does_not_ask_once_the_file_that_lost_is_archived(live):
    after_a_late_winner(live)
    (live.folder / "in/3.csv").unlink()
    assert (live.run("inbound")["light"], sales(live)) == ("green", {"1": "45", "7": "7"})
