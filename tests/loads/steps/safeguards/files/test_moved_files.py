"""With `repeats: allow`, a delta adds each delivery, but no file that has only moved."""

from tests.loads.steps.safeguards.repeats.test_repeats import flow, totals
from tests.support import layers

OUTPUT = layers.csv((1, "EU", 10))


def test_a_moved_file_is_not_added_again_and_a_new_one_is(live):
    content = flow(mode="delta", repeats="allow")
    content["sources"]["file"]["path"] = "*.csv"
    live.apply(content)

    def total():
        assert live.run("l")["light"] == "green"
        return int(totals(live)["EU"])

    first = live.write("a.csv", OUTPUT)
    assert total() == 10
    first = first.rename(live.folder / "z.csv")
    assert (total(), total()) == (10, 10)
    second = live.write("b.csv", OUTPUT)
    assert (total(), total()) == (20, 20)
    second.rename(live.folder / "c.csv"), live.write("b.csv", layers.csv((2, "EU", 1)))
    assert total() == 21
    first.unlink(), live.write("d.csv", OUTPUT)
    assert (total(), total()) == (31, 31)
