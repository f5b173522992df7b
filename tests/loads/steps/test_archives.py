"""Loads of ZIP archives, whose records tell their member while a delta knows the archive."""

from tests.loads.steps.safeguards.repeats.test_repeats import flow, holds, totals
from tests.sources.files.archives import zipped
from tests.support import layers

JAN = layers.csv((1, "EU", 10))
FEB = layers.csv(*((number, "US", 1) for number in range(2, 12)))


def put(live, name, **members):
    (live.folder / name).parent.mkdir(exist_ok=True)
    (live.folder / name).write_bytes(zipped({f"{member}.csv": text for member, text in members.items()}))


def test_a_member_that_comes_again_never_counts_twice(live):
    content = flow(mode="delta")
    content["sources"]["file"]["path"] = "*.zip"
    live.apply(content)
    put(live, "a.zip", jan=JAN)
    assert live.run("l")["light"] == "green"
    put(live, "b.zip", jan=JAN, feb=FEB)
    held = live.run("l")
    assert holds(held) == [("REPEAT", 1)]
    assert live.result("remedy", held["request"], 1)["light"] == "green"
    assert totals(live) == {"EU": "10", "US": "10"}

    march = layers.csv(*((number, "US", 2) for number in range(20, 30)))
    put(live, "c.zip", jan=JAN, mar=march)
    held = live.run("l")
    assert holds(held) == [("REPEAT", 1)]
    assert "Replace all" not in str(held["holds"])  # February would go with it.
    live.decide(held["request"], "red")
    put(live, "c.zip", mar=march, copy=march)
    held = live.run("l")
    assert "c.zip/mar.csv has the same records as c.zip/copy.csv" in str(held["holds"])
    live.decide(held["request"], "red")
    put(live, "c.zip", mar=march, apr=layers.csv((40, "EU", 5)))
    assert (live.run("l")["light"], totals(live)) == ("green", {"EU": "15", "US": "30"})


def test_a_corrected_archive_settles_its_members_entries_and_rows(live):
    content = layers.flow(inbound={"on_error": "continue"})
    content["sources"]["file"]["path"] = "in/*.zip"
    live.apply(content)
    put(live, "in/2026-01.zip", eu=layers.csv((1, "EU", 1), (2, "EU", "x")), us=layers.csv((3, "US", 3)))
    put(live, "in/2026-02.zip", eu=layers.csv((4, "EU", 4)))
    live.run("inbound")
    assert layers.stack(live) == [("2", "x")]
    put(live, "in/2026-01.zip", eu=layers.csv((1, "EU", 1), (2, "EU", 2)))
    held = live.run("inbound")
    assert ("DELTA", 16) in holds(held)
    remedy = next(n for n, each in enumerate(held["remedies"], 1) if "remove these rows" in each)
    done = live.result("remedy", held["request"], remedy)
    assert holds(done) == [("DELTA", 8)]  # It has read February again.
    live.decide(done["request"], "green")
    assert (layers.sales(live), layers.stack(live)) == ({"1": "1", "2": "2", "4": "4"}, [])


def test_a_snapshot_of_an_archive_is_held_if_it_has_an_outdated_list_too(live):
    content = layers.flow(inbound={"mode": "snapshot"})
    content["sources"]["file"]["path"] = "open.zip"
    live.apply(content)
    put(live, "open.zip", eu=JAN, us=FEB)
    assert live.run("inbound")["light"] == "green"
    put(live, "open.zip", open_01=FEB + "1,EU,10,\n", open_02=FEB)
    assert holds(live.run("inbound")) == [("DELTA", 18)]
