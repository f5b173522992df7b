"""A reposted record takes effect where it was first read."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import LoadRequest
from etlapp.modeling import catalog
from tests.support import orders
from tests.support.stacks import (
    FIELDS,
    MIXED,
    OVERWRITING,
    SUMMING,
    book,
    csv,
    entries,
    flow,
    repost,
    waiting,
    warnings,
    with_load,
)

pytestmark = pytest.mark.slow

WHOLE = "id, day, amount::INT"


def test_a_load_that_writes_other_fields_leaves_the_entry_waiting(live):
    live.apply(
        with_load(flow({"id": "id", "amount": "1 / amount"}, "full"), "days", {"id": "id", "day": "day"})
    )
    file = csv((1, 5, 1), (2, 6, 0))
    live.run("post", file), live.run("days", file)
    assert waiting(live) == [("2", "0")]
    live.ok("errors", "post", "--all", "--set", "amount=0.25")
    assert (repost(live)["light"], book(live, columns=WHOLE)) == ("green", [(1, 5, 1), (2, 6, 4)])


def test_a_later_full_load_does_not_supersede_an_amount_that_is_summed(live):
    live.apply(flow(MIXED, "full"))
    live.run("post", csv((1, 1, "bad"))), live.run("post", csv((1, 2, 7)))
    assert (waiting(live), book(live)) == ([("1", "bad")], [(1, 7)])
    request = repost(live, 500)
    assert (request["light"], book(live, columns=WHOLE)) == ("green", [(1, 2, 507)])
    assert 'id "1" in request' in orders.messages(request, "STACK")[0]["text"]
    live.ok("delete", request["request"])
    assert (waiting(live), book(live, columns=WHOLE)) == ([("1", "500")], [(1, 2, 7)])


@pytest.mark.parametrize("activation", ["automatic", "manual"])
def test_a_later_deletion_takes_a_reposted_amount_with_it(live, activation):
    live.apply(flow(SUMMING, store={"activation": activation}))
    live.run("post", csv((1, 1, 10), (1, 1, "bad"), (1, "", "", "D"), (1, 1, 1)))
    assert repost(live, 500)["light"] == "green"
    live.ok("verify", "post")
    if activation == "manual":
        live.ok("activate", "book")
    assert book(live) == [(1, 1)]
    live.ok("housekeeping"), live.ok("integrity")


def test_a_reposted_deletion_leaves_what_came_after_it(live):
    live.apply(flow(SUMMING))
    live.run("post", csv((1, 1, 10), (1, "", "", "?"), (1, 1, 3)))
    live.run("post", csv((1, 1, 4)))
    live.ok("errors", "post", "--all", "--set", "mode=D")
    assert (repost(live)["light"], book(live)) == ("green", [(1, 7)])


def test_a_repost_behind_a_yellow_full_load_leaves_what_that_wrote(live):
    content = flow()
    content["loads"]["repair"] = {"transformation": "to_book", "on_error": "review"}
    live.apply(content)
    live.run("post", csv((1, 1, "bad")))
    held = live.run("repair", csv((1, 2, 99), (2, 2, "n/a")))
    behind = repost(live, 10)
    assert (held["state"], behind["state"]) == ("held", "waiting")
    live.decide(held["request"], "green")
    assert live.wait_for(behind["request"], lambda request: request["light"] == "green")
    assert (book(live), waiting(live)) == ([(1, 99)], [])
    live.ok("delete", behind["request"])
    assert waiting(live) == []


def test_what_another_load_wrote_later_stays_and_verify_agrees(live):
    live.apply(with_load(flow(), "days", {"id": "id", "day": "day"}))
    live.run("post", csv((1, 1, "bad")))
    live.run("days", csv((1, 2, 0)))
    assert (repost(live, 10)["light"], book(live, columns=WHOLE)) == ("green", [(1, 2, 10)])
    live.ok("verify", "post")


def test_a_corrected_key_that_was_written_later_is_held_and_then_keeps_that_write(live):
    live.apply(flow())
    live.run("post", csv(("x", 1, 20))), live.run("post", csv((3, 2, 30)))
    live.ok("errors", "post", "--all", "--set", "id=3")
    request = repost(live)
    assert warnings(request) == [("STACK", 2)]
    assert (live.decide(request["request"], "green")["light"], book(live)) == ("green", [(3, 30)])
    live.ok("verify", "post")


def test_sums_and_maxima_in_one_field_hold_the_repost(live):
    live.apply(
        with_load(flow(SUMMING), "peaks", {"id": "id", "amount": {"formula": "amount", "aggregation": "max"}})
    )
    live.run("post", csv((1, 1, "bad"))), live.run("peaks", csv((1, 1, 8)))
    assert warnings(repost(live, 5)) == [("STACK", 4)]


def test_a_repost_is_held_once_the_later_writes_have_expired(live):
    live.apply(flow(MIXED, "full"))
    live.run("post", csv((1, 1, "bad"))), live.run("post", csv((1, 2, 7)))
    first = repost(live, 500)["request"]
    LoadRequest.objects.update(ended_at=timezone.now() - timedelta(400))
    live.ok("housekeeping")
    live.ok("delete", first)
    assert warnings(repost(live)) == [("STACK", 5)]


@pytest.mark.parametrize("has_rejects", [False, True])
def test_a_key_that_a_snapshot_no_longer_has_does_not_come_back(live, has_rejects):
    live.apply(flow(mode="snapshot"))
    live.decide(live.run("post", csv((1, 1, 1), (2, 1, "bad")))["request"], "green")
    second = live.run("post", csv((1, 2, 1), (3, 2, "bad" if has_rejects else 3)))
    if has_rejects:
        live.decide(second["request"], "green")
        repost(live, 3)
    assert "is empty" in live.refused("repost", "post")
    assert book(live) == [(1, 1), (3, 3)]


def test_images_keep_their_order_in_an_append_store(live):
    live.apply(flow(store={"type": "append"}))
    live.run("post", csv((1, 1, "bad"), (2, 1, 2))), live.run("post", csv((1, 2, 25)))
    repost(live, 20)
    assert live.query("SELECT id, amount::INT FROM book__changes ORDER BY SEQUENCE") == [
        ("2", "2"),
        ("1", "20"),
        ("1", "25"),
    ]


def into_table(path, key, mode):
    content = flow(OVERWRITING, mode)
    del content["stores"]
    path.touch()
    return content | {
        "connections": {"other": {"url": f"sqlite:///{path}"}},
        "destinations": {
            "book": {"type": "sql", "connection": "other", "table": "book", "key": key, "fields": FIELDS}
        },
    }


def in_table(path, table="book"):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT id, day, CAST(amount AS INT) FROM {table} ORDER BY 1, 2").fetchall()


def test_later_writes_stay_in_a_table_too(live, tmp_path):
    path = tmp_path / "other.db"
    live.apply(with_load(into_table(path, ["id"], "delta"), "days", {"id": "id", "day": "day"}))
    live.run("post", csv((1, 1, "bad"), (2, 1, "bad"), (3, 1, "bad")))
    live.run("days", csv((1, 2, 0), (2, "", "", "D")))
    assert (repost(live, 10)["light"], in_table(path)) == ("green", [(1, 2, 10), (3, 1, 10)])


def test_a_destination_that_names_another_table_holds_the_repost(live, tmp_path):
    content = into_table(tmp_path / "other.db", [], "full")
    live.apply(content)
    live.run("post", csv((1, 1, "bad")))
    content["destinations"]["book"]["table"] = "another"
    live.apply(content)
    assert warnings(repost(live, 10)) == [("STACK", 6)]


@pytest.mark.parametrize("again", ["repeat", "reset"])
def test_a_delta_that_reads_its_past_again_stacks_nothing_twice(live, tmp_path, again):
    content = into_table(tmp_path / "other.db", [], "delta")
    content["sources"]["postings"]["path"] = str(live.write("day.csv", csv((1, 1, "bad"), (1, 1, "bad"))))
    live.apply(content)
    live.run("post")
    before = [entry["id"] for entry in entries(live)]
    if again == "reset":
        live.ok("pointer", "post", "--reset", "--yes")
    request = live.result("run", "post", *(["--repeat", "--yes"] if again == "repeat" else []))
    if request["light"] == "yellow":
        live.decide(request["request"], "green")
    assert [(entry["id"], entry["request"]) for entry in entries(live)] == [
        (n, request["request"]) for n in before
    ]
    repost(live, 10)
    assert in_table(tmp_path / "other.db") == [(1, 1, 10), (1, 1, 10)]


@pytest.mark.parametrize(
    ("amount", "held"), [("amount.groupby(df.id).transform('max')", [("STACK", 7)]), ("amount * 2", [])]
)
def test_a_repost_is_held_where_a_routine_needs_the_rest_of_its_semantic_key(live, amount, held):
    content = flow(SUMMING, semantic_key=["id"])
    routine = orders.start_routine(f"df = source_package\nreturn df.assign(amount=df.{amount})")
    content["transformations"]["to_book"]["start_routine"] = routine
    live.apply(content)
    live.run("post", csv((1, 1, 10), (2, 1, 5), (1, 1, "bad")))
    request = repost(live, 20)
    assert (warnings(request), request["records"]["written"]) == (held, 1)


def test_a_repost_is_held_where_its_part_of_a_total_would_overwrite_the_rest(live):
    content = flow({})
    totals = "SELECT id, max(day) AS day, sum(amount) AS amount FROM source_package GROUP BY id"
    content["transformations"]["to_book"]["expert_routine"] = {"sql": totals}
    live.apply(content)
    live.run("post", csv((1, 1, 10), (1, 1, "bad"), (2, 1, 30)))
    assert (warnings(repost(live, 20)), book(live)) == ([("STACK", 7)], [(1, 10), (2, 30)])


@pytest.mark.parametrize("again", ["repeat", "reset"])
def test_corrections_outlive_the_requests_that_are_deleted_to_be_read_again(live, again):
    file = live.write("day.csv", csv((1, 1, 10), (2, 1, "bad"), (3, 1, "test")))
    live.apply(flow(SUMMING, source={"path": str(file)}))
    live.run("post")
    live.ok("errors", "post", "--where", "amount=test", "--discard", "--reason", "A test posting")
    repost(live, 20)
    if again == "reset":
        live.ok("pointer", "post", "--reset", "--yes")
    live.result("run", "post", *(["--repeat", "--yes"] if again == "repeat" else []))
    assert waiting(live) == [("2", "20")]
    assert (repost(live)["light"], book(live)) == ("green", [(1, 10), (2, 20)])


def test_wide_entries_are_read_corrected_and_reposted_a_few_at_a_time(live):
    fields = FIELDS | {"note": "text"}
    content = flow(OVERWRITING | {"note": "note"}, store={"fields": fields})
    content["sources"]["postings"] = {"type": "file", "fields": fields}
    live.apply(content)
    rows = [(key % 4, key, "bad" if key < 4 else key, str(key) * 1_000_000) for key in range(8)]
    live.run("post", csv(*rows, header="id,day,amount,note"))
    stack = Stack.of_load(catalog.find("loads", "post"))
    assert [len(some) for some in stack.records(stack.waiting)] == [6, 2]
    assert repost(live, 0)["records"]["written"] == 8
    assert book(live, columns="amount::INT, length(note)") == [(key, 1_000_000) for key in range(4, 8)]
