"""A source's own before image must be corrected like the record that it reverses."""

from tests.support.stacks import SUM, book, csv, entries, flow, repost, warnings


def test_two_images_that_are_not_corrected_alike_are_held(live):
    live.apply(flow({"id": "id", "amount": SUM}))
    live.run("post", csv((1, 1, "bad"), (1, 1, "bad", "X"), (1, 1, 7)))
    held = repost(live, 50)
    assert warnings(held) == [("STACK", 12)]
    live.decide(held["request"], "red")
    live.ok("errors", "post", entries(live)[1]["id"], "--set", "amount=-50")
    assert (repost(live)["light"], book(live)) == ("green", [(1, 7)])


def test_a_reversal_that_passes_without_the_correction_is_held_whichever_comes_first(live):
    picky = SUM | {"formula": "IF(day = 9 AND mode = '', SKIP_RECORD_AS_ERROR(), amount)"}
    live.apply(flow({"id": "id", "amount": picky}))
    live.run("post", csv((1, 9, 5000), (2, 9, 5000)))
    early = live.run("post", csv((2, 9, -5000, "X"), (2, 1, 6)))
    live.ok("errors", "post", "--all", "--set", "amount=50", "--set", "day=1")
    held = repost(live)
    assert held["holds"][0]["examples"][0].endswith(f"a record of request {early['request']}")
    live.decide(held["request"], "red")
    live.ok("delete", early["request"], "--yes")
    assert repost(live)["light"] == "green"
    held = live.run("post", csv((1, 9, -5000, "X"), (1, 1, 7)))
    assert warnings(held) == [("STACK", 12)]
    live.decide(held["request"], "red")
    assert live.run("post", csv((1, 1, -50, "X"), (1, 1, 7)))["light"] == "green"
    assert book(live) == [(1, 7), (2, 50)]
