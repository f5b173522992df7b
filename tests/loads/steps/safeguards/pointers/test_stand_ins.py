"""A full load has read the source at go-live, and a delta takes over."""

import pytest

from tests.loads.steps.safeguards.files.test_corrected_months import Months, month
from tests.loads.steps.safeguards.repeats.test_repeats import CUBE, flow, holds
from tests.support import layers

LINES = {"type": "standard", "key": ["id", "region"], "fields": layers.FIELDS}
LACKING, DELETED = [("DELTA", 16)], [("POINTER", 7)]


def gone_live(live, store, is_switched=False):
    """January has 4 and February 400."""
    content = flow(store, layers.FIELDS | {"day": "date"}, mode="full")
    content["transformations"]["t"]["rules"] = {name: name for name in store["fields"]}
    content["loads"]["f"] = {"transformation": "t"}
    months = Months(live, content=content)
    months.put("jan", month(1, 1))
    months.put("month2", month(2, 100))
    full = live.run("l" if is_switched else "f")["request"]
    content["loads"]["l"]["mode"] = "delta"
    live.apply(content)
    if not is_switched:
        live.ok("run", "l", "--no-data")
    return months, full


@pytest.mark.parametrize("is_switched", [False, True])
def test_a_correction_takes_back_what_the_full_load_wrote(live, is_switched):
    months, _ = gone_live(live, LINES, is_switched)
    months.put("month3", month(3, 1000))
    if not is_switched:
        assert holds(live.run("l")) == []
        assert months.replace(months.run("month2_v2", month(2, 100, range(3))), LACKING) == 4304
    moved = months.run("jan", month(1, 1).replace("100,EU", "100,US"))
    if not is_switched:  # The later names are read again.
        assert holds(moved) == [("DELTA", 8), *LACKING]
        assert "held for several reasons" in live.refused("remedy", moved["request"], 1)
        assert holds(live.result("remedy", moved["request"], 3)) == [("DELTA", 8)]
        live.decide(moved["request"], "green")
        assert (holds(live.run("l")), months.total) == ([], 4304)
    else:
        assert months.replace(moved, LACKING) == 4404


@pytest.mark.parametrize(("name", "hold"), [("jan", ("DELTA", 3)), ("jan_v2", ("REPEAT", 1))])
def test_a_corrected_month_replaces_the_full_load_in_a_cube(live, name, hold):
    months, _ = gone_live(live, CUBE)
    assert holds(months.run("mar", month(3, 1000))) == []
    months.archive("mar")
    away = (live.folder / "month2.csv").rename(live.folder / "away")
    request = months.run(name, month(1, 2))
    assert "month2.csv of request" in live.refused("remedy", request["request"], 1)
    away.rename(live.folder / "month2.csv")
    assert months.replace(request, [hold]) == 4408


def test_the_first_delta_replaces_its_own_full_run_in_a_cube(live):
    months, _ = gone_live(live, CUBE, is_switched=True)
    assert months.replace(months.run("jan", month(1, 2)), [("REPEAT", 1)]) == 408


def test_the_files_of_a_deleted_full_load_are_missed(live):
    months, full = gone_live(live, CUBE)
    number = months.run("jan", month(1, 2))["request"]
    live.ok("delete", full)
    request = live.wait_for(number)
    assert DELETED[0] in holds(request)
    assert f"request {full} of f had read jan.csv, month2.csv" in str(request["holds"])
    months.archive("month2")
    place = next(at for at, each in enumerate(request["remedies"], 1) if "read everything" in each)
    request = live.result("remedy", number, place)
    assert request["holds"][0]["examples"] == [f"month2.csv of request {full}"]
    months.put("month2", month(2, 100))
    assert months.replace(request, [("POINTER", 2)]) == 408


def test_the_deleted_full_load_of_a_store_is_missed(live):
    content = flow(LINES | {"key": ["id"]})
    rules = {name: name for name in layers.FIELDS}
    content["transformations"]["t"]["rules"] = rules
    content["stores"]["next"] = LINES | {"key": ["id"]}
    content["transformations"]["on"] = {"source": "summary", "target": "next", "rules": rules}
    content["loads"] |= {"f": {"transformation": "on"}, "d": {"transformation": "on", "mode": "delta"}}
    live.apply(content)
    live.run("l", layers.csv((1, "EU", 10)))
    live.ok("run", "d", "--no-data")
    full, again = (live.run("f")["request"] for _ in range(2))
    live.ok("delete", again)
    assert holds(live.run("d")) == []
    live.ok("delete", full, "--yes")
    live.run("l", layers.csv((2, "EU", 5)))
    request = live.run("d")
    assert holds(request) == DELETED
    assert holds(live.result("remedy", request["request"], 1)) == holds(live.run("d")) == []
    assert live.query("SELECT sum(amount)::INT FROM next") == [("15",)]
