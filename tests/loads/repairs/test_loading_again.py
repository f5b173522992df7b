"""The ways to load the data of an undone request again."""

import pytest

from tests.support.documents import causes, green
from tests.support.sales import DAILY, SUMMED, amounts, flow, load, run, undo


def test_a_repeat_loads_an_undone_delta_and_its_file_counts_as_loaded_again(live):
    live.apply(flow("cube", source=DAILY, mode="delta"))
    load(live, "1,2024,10", file="d1.csv")
    undo(live, wrong := load(live, "2,2024,20", file="d2.csv"))
    assert live.show(wrong)["light"] == "undone"
    green(live.result("run", "load", "--repeat"))
    assert amounts(live) == {"1": 10, "2": 20}
    assert ("DELTA", 3) in causes(run(live, "2,2024,21", file="d2.csv"))


@pytest.mark.parametrize("kind", ["cube", "standard"])
def test_a_reset_after_an_undo_of_the_init_loads_everything_once(live, kind):
    live.apply(flow(kind, SUMMED, source=DAILY, mode="delta"))
    first = load(live, "1,2024,10", file="d1.csv")
    load(live, "2,2024,20", file="d2.csv")
    undo(live, first)
    live.ok("pointer", "load", "--reset", "--yes")
    assert amounts(live) == {}
    green(live.run("load"))
    assert amounts(live) == {"1": 10, "2": 20}


def test_an_undone_file_is_loaded_once_it_is_copied_or_chosen_but_not_when_it_is_renamed(live):
    live.apply(flow("cube", source=DAILY, mode="delta"))
    undo(live, load(live, "1,2024,10", file="d1.csv"))
    renamed = (live.folder / "d1.csv").rename(live.folder / "d2.csv")
    assert "That was undone" in str(green(live.run("load"))["messages"])
    assert amounts(live) == {}
    undo(live, green(live.result("run", "load", "--file", renamed))["request"])
    live.write("d3.csv", renamed.read_text())
    for name in ("d4.csv", "d5.csv"):
        load(live, "1,2024,10", file=name)
        assert amounts(live) == {"1": 10}
