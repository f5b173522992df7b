"""The ways to load the data of an undone request again."""

import pytest

from tests.support.documents import causes, green
from tests.support.sales import SUMMED, flow, load, run, totals, undo


def test_a_repeat_loads_an_undone_delta_and_its_file_counts_as_loaded_again(live):
    live.apply(flow("cube", mode="delta"))
    load(live, "1,2024,10", file="in1.csv")
    undo(live, wrong := load(live, "2,2024,20", file="in2.csv"))
    assert live.show(wrong)["light"] == "undone"
    green(live.result("run", "load", "--repeat"))
    assert totals(live) == {"1": 10, "2": 20}
    assert ("DELTA", 3) in causes(run(live, "2,2024,21", file="in2.csv"))


@pytest.mark.parametrize("kind", ["cube", "standard"])
def test_a_reset_after_an_undo_of_the_init_loads_everything_once(live, kind):
    live.apply(flow(kind, SUMMED, mode="delta"))
    first = load(live, "1,2024,10", file="in1.csv")
    load(live, "2,2024,20", file="in2.csv")
    undo(live, first)
    live.ok("pointer", "load", "--reset", "--yes")
    assert totals(live) == {}
    green(live.run("load"))
    assert totals(live) == {"1": 10, "2": 20}


def test_an_undone_file_is_loaded_once_it_is_copied_or_chosen_but_not_when_it_is_renamed(live):
    live.apply(flow("cube", mode="delta"))
    undo(live, load(live, "1,2024,10", file="in1.csv"))
    renamed = (live.folder / "in1.csv").rename(live.folder / "in2.csv")
    assert "That was undone" in str(green(live.run("load"))["messages"])
    assert totals(live) == {}
    undo(live, green(live.result("run", "load", "--file", renamed))["request"])
    live.write("in3.csv", renamed.read_text())
    for name in ("in4.csv", "in5.csv"):
        load(live, "1,2024,10", file=name)
        assert totals(live) == {"1": 10}
