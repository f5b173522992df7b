"""A repair or a rework in an earlier layer does not bring back what was removed from a later one."""

import pytest

from tests.support.documents import (
    CUBE,
    JOURNAL,
    ROWS,
    causes,
    fetch,
    flow,
    green,
    headers,
    items,
    start,
    totals,
)

MAY_COME_BACK = [("REPAIR", 7)]


def layers(middle=ROWS, top=CUBE, **rules):
    definitions = flow(middle, rules)
    definitions["stores"]["top"] = top
    copies = {name: name for name in top["fields"]}
    definitions["transformations"]["top"] = {"source": "report", "target": "top", "rules": copies}
    definitions["loads"]["top"] = {"transformation": "top", "mode": "delta"}
    return definitions


def without_europe(live, definitions):
    start(live, definitions)
    green(live.run("top"))
    green(live.result("remove", "top", "--where", "region=EU", "--reason", "Wrong", "--yes"))


@pytest.mark.parametrize("top", [CUBE, JOURNAL, ROWS], ids=["cube", "journal", "rows"])
def test_they_stay_out_until_their_record_is_delivered_anew(live, top):
    without_europe(live, layers(top=top))
    headers(live, "1,AP")
    fetch(live)
    live.apply(layers(top=top, amount="amount * 2"))
    green(live.result("rebuild", "onward"))
    green(live.run("top"))
    assert totals(live, "top") == {"US": 140}
    items(live, "1,1,11")
    fetch(live)
    green(live.run("top"))
    assert totals(live, "top") == {"AP": 22, "US": 140}


@pytest.mark.parametrize(
    "middle", [ROWS | {"key": ["doc", "pos", "region"]}, JOURNAL], ids=["rows", "journal"]
)
def test_a_record_that_goes_on_under_another_key_is_held(live, middle):
    without_europe(live, layers(middle))
    headers(live, "1,AP")
    fetch(live)
    assert causes(live.run("top")) == MAY_COME_BACK


def test_a_removed_state_that_an_undo_brings_back_is_held(live):
    without_europe(live, layers())
    wrong = items(live, "1,1,999")
    fetch(live)
    green(live.run("top"))
    green(live.result("undo", wrong, "--reason", "Wrong"))
    fetch(live)
    assert causes(live.run("top")) == MAY_COME_BACK


def test_a_cubes_total_with_removed_amounts_is_held_once(live):
    without_europe(live, layers(CUBE))
    items(live, "1,3,5")
    fetch(live)
    held = live.run("top")
    assert causes(held) == MAY_COME_BACK
    green(live.decide(held["request"], "green"))
    items(live, "1,4,1")
    fetch(live)
    green(live.run("top"))
    assert totals(live, "top") == {"EU": 36, "US": 70}
