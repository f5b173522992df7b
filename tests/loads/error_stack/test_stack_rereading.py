"""A source is read again after its entries were corrected or discarded, or after its file was mended."""

import pytest

from tests.loads.error_stack.test_stack_identity import Table
from tests.support import orders
from tests.support.stacks import OVERWRITING, book, csv, entries, flow, repost, waiting, warnings

pytestmark = pytest.mark.slow

ROWS = [(1, 1, 10), (2, 1, 5), (2, 2, "bad"), (3, 1, 30)]


def loaded(live, rows=ROWS, **load):
    (live.folder / "in").mkdir()
    content = flow(source={"path": "in/*.csv"}, **load)
    content["loads"]["repair"] = {"transformation": "to_book", "on_error": "continue", "duplicates": "last"}
    live.apply(content)
    return green(live, load_file(live, "a.csv", *rows))


def load_file(live, name, *rows):
    live.write(f"in/{name}", csv(*rows))
    return live.run("post")


def green(live, request):
    return live.decide(request["request"], "green") if request["light"] == "yellow" else request


def discard(live, amount="bad"):
    live.ok("errors", "post", "--where", f"amount={amount}", "--discard", "--reason", "A test posting")


def read_again(live, how):
    if how == "reset":
        (live.folder / "in/a.csv").rename(live.folder / "in/renamed.csv")
        live.ok("pointer", "post", "--reset", "--yes")
    if how == "changed":
        return load_file(live, "a.csv", (4, 1, 0, "D"), *ROWS)
    flags = ["--repeat", "--yes"] if how == "repeat" else []
    return live.result("run", "repair" if how == "repair" else "post", *flags)


@pytest.mark.parametrize("how", ["reset", "repeat", "changed", "repair", "full"])
def test_a_record_that_is_read_again_takes_its_reposted_correction(live, how):
    loaded(live, mode="full" if how == "full" else "delta")
    repost(live, 20)
    again = read_again(live, how)
    assert (again["light"], book(live)) == ("green", [(1, 10), (2, 20), (3, 30)])
    assert [each["number"] for each in orders.messages(again, "STACK")] == [14]
    live.ok("verify", "post")
    load_file(live, "z.csv", (2, 3, 25))
    assert (book(live)[1], waiting(live), waiting(live, "repair")) == ((2, 25), [], [])


@pytest.mark.parametrize("mode", ["delta", "full"])
def test_a_discarded_record_stays_out_and_holds_nothing_up(live, mode):
    loaded(live, [*ROWS, (2, 3, 7)], mode=mode, on_error="review")
    discard(live)
    again = read_again(live, "repeat" if mode == "delta" else "full")
    assert (again["light"], waiting(live), book(live)[1]) == ("green", [], (2, 7))


def test_an_entry_that_is_discarded_while_the_request_is_yellow_stays_discarded(live):
    loaded(live, mode="full", on_error="review")
    held = live.run("post")
    discard(live)
    live.decide(held["request"], "green")
    assert live.wait_for(held["request"])["light"] == "green"
    assert waiting(live) == []


def test_the_correction_of_a_held_back_record_is_taken_too(live):
    loaded(live, [(2, 1, "bad"), (2, 2, 25)])
    live.ok("errors", "post", "--where", "amount=25", "--set", "amount=26")
    repost(live, 20)
    assert (read_again(live, "repeat")["light"], book(live)) == ("green", [(2, 26)])


def test_an_equal_record_of_another_delivery_is_another_entry(live):
    loaded(live, [(2, 1, "bad")], file_order="arrival")
    repost(live, 20)
    load_file(live, "a.csv", (2, 1, 25))
    load_file(live, "a.csv", (2, 1, "bad"), (3, 1, 30))
    assert (waiting(live), book(live)[0]) == ([("2", "bad")], (2, 25))
    repost(live, 26)
    load_file(live, "b.csv", (2, 1, "bad"), (4, 1, 40))
    assert waiting(live) == [("2", "bad")]


def test_a_record_that_has_become_sound_is_loaded_as_the_source_has_it(live):
    live.apply(flow(OVERWRITING | {"amount": "8 / amount"}, "full"))
    file = live.write("day.csv", csv((1, 1, 0), (2, 2, 0)))
    live.run("post", file)
    live.ok("errors", "post", "--where", "id=1", "--set", "amount=2")
    discard(live, 0), repost(live)
    live.apply(flow(mode="full"))
    assert (live.run("post", file)["light"], book(live)) == ("green", [(1, 0), (2, 0)])


def test_a_damaged_row_takes_its_correction_only_in_the_same_content(live):
    loaded(live, [(2, 1, 1, "", "250.00")], mode="full")
    live.ok("errors", "post", entries(live)[0]["id"], "--set", "amount=1250")
    repost(live), live.run("post")
    assert (waiting(live), book(live)) == ([], [(2, 1250)])
    load_file(live, "a.csv", (2, 1, 1, "", "999.00"))
    assert waiting(live) == [("2", "1")]


def test_a_safety_interval_revives_no_entry_and_an_init_can_remove_lost_keys(live, tmp_path):
    table = Table(live, tmp_path / "other.db")
    table("INSERT INTO postings VALUES (1, 1, '10'), (3, 1, '30')")
    live.run("post")
    table("INSERT INTO postings VALUES (2, 2, 'bad')")
    table("UPDATE postings SET day = 3, amount = 'test' WHERE id = 3")
    live.run("post"), discard(live, "test"), repost(live, 20)
    assert [(live.run("post")["light"], waiting(live)) for _ in range(2)] == [("green", [])] * 2
    table("DELETE FROM postings WHERE id = 1")
    live.ok("pointer", "post", "--reset", "--yes")
    init = live.run("post")
    assert warnings(init) == [("SNAPSHOT", 6)]
    assert (live.result("remedy", init["request"], 1)["light"], book(live)) == ("green", [(2, 20), (3, 30)])


def test_a_snapshot_keeps_the_row_of_a_discarded_record_until_the_source_loses_it(live):
    loaded(live, [(1, 1, 10), (2, 1, 5), (3, 1, 30)], mode="snapshot")
    green(live, load_file(live, "a.csv", (1, 1, 10), (2, 1, "bad"), (3, 1, 30)))
    discard(live)
    assert (live.run("post")["light"], book(live)[1]) == ("green", (2, 5))
    load_file(live, "a.csv", (1, 1, 10), (3, 1, 30))
    assert book(live) == [(1, 10), (3, 30)]


@pytest.mark.parametrize(
    ("mode", "mended", "rows"),
    [
        ("delta", [(2, 1, 20)], [(2, 20)]),
        ("delta", [(7, 1, 20)], [(7, 20)]),
        ("delta", [], []),
        ("full", [], []),
    ],
)
def test_a_mended_file_supersedes_the_entries_of_its_earlier_content(live, mode, mended, rows):
    loaded(live, [(1, 1, 10), (2, 1, "bad"), (3, 1, "worse")], mode=mode)
    before = entries(live)
    again = load_file(live, "a.csv", (1, 1, 10), *mended, (3, 1, "worse"))
    assert (again["light"], book(live)) == ("green", [(1, 10), *rows])
    assert [entry["id"] for entry in entries(live)] == [before[1]["id"]]
    live.ok("delete", again["request"], "--yes")
    assert entries(live) == before


@pytest.mark.parametrize("is_read_between", [False, True])
def test_a_mended_file_that_lacks_a_reposted_record_offers_to_remove_its_row(live, is_read_between):
    loaded(live, [(1, 1, 10), (2, 1, "bad"), (3, 1, "bad")])
    repost(live, 20)
    if is_read_between:
        read_again(live, "repeat")
    held = load_file(live, "a.csv", (1, 1, 10), (3, 1, "bad"))
    assert warnings(held) == [("DELTA", 16)]
    assert (live.result("remedy", held["request"], 1)["light"], book(live)) == ("green", [(1, 10), (3, 20)])


def test_a_mended_file_frees_the_records_of_later_files(live):
    loaded(live, [(1, 1, 10), (2, 1, "bad")])
    load_file(live, "b.csv", (2, 2, 25))
    green(live, load_file(live, "a.csv", (1, 1, 10), (2, 1, 20)))
    assert (waiting(live), book(live)) == ([], [(1, 10), (2, 25)])


@pytest.mark.parametrize("rows", [[(4, 2, 40)], [(3, 1, 30), (4, 2, 40)]], ids=["new", "rolling"])
def test_a_new_delivery_under_the_same_name_leaves_the_entries(live, rows):
    loaded(live, [(1, 1, 10), (2, 1, "bad"), (3, 1, 30)])
    green(live, load_file(live, "a.csv", *rows))
    assert (repost(live, 20)["light"], book(live)) == ("green", [(1, 10), (2, 20), (3, 30), (4, 40)])
