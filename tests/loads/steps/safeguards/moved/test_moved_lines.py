"""Full loads and files whose records come again for another key of the target."""

import pytest

from tests.admin.test_housekeeping import clean_up_after
from tests.loads.steps.safeguards.dropped.test_stale_rows import (
    CONTRACT,
    SPREAD,
    holds,
    remedied,
    spreading,
    total,
)
from tests.loads.steps.safeguards.groups.test_earlier_records import (
    BY_BOTH,
    BY_MADE_KEY,
    CONCATENATED,
    MADE_KEY,
    totals,
)
from tests.support import layers
from tests.support.layers import FIELDS, csv


def from_file(live, path="docs.csv", fields=FIELDS, **load):
    live.apply(
        {
            "sources": {"file": {"type": "file", "path": path, "fields": fields}},
            "stores": {"summary": BY_BOTH | {"fields": fields}},
            "transformations": {
                "to": {"source": "file", "target": "summary", "rules": {f: f for f in fields}}
            },
            "loads": {"docs": {"transformation": "to"} | load},
        }
    )

    def run(lines, name="docs.csv", is_chosen=False):
        file = live.write(name, "\n".join(["id,region,amount", *lines.split(), ""]))
        return live.run("docs", file if is_chosen else None)

    return run


def test_a_line_that_is_corrected_to_another_key_leaves_no_row(live):
    run = from_file(live, on_error="continue")
    run("1,EU,10 2,EU,20 3,US,30 4,US,40 5,US,50")
    assert run("1,EU,10 2,EU,20 3,US,30 4,US,40 6,US,60")["state"] == "published"  # It only lacks a line.
    request = run("1,UK,10 2,EU,20 3,US,30 4,US,40 6,US,60")
    assert holds(request) == [("WATCH", 13, 'id "1", region "EU"')]
    assert (remedied(live, request, 1), totals(live)) == ("published", {"EU": "20", "UK": "10", "US": "180"})
    clean_up_after(live, 400)
    assert run("1,UK,10 2,UK,20 3,UK,x 4,US,40 6,US,60", "docs_v2.csv", True)["state"] == "published"
    assert totals(live) == {"UK": "30", "US": "150"}


def test_nor_where_both_versions_lie_in_the_folder(live):
    run = from_file(live, "docs*.csv")
    run("1,EU,10")
    request = run("1,US,10", "docs_v2.csv")
    assert holds(request) == [("WATCH", 13, 'id "1", region "EU"'), ("DELTA", 18, 'id "1", region "EU"')]
    assert (remedied(live, request, 1), totals(live)) == ("published", {"US": "10"})
    assert (live.run("docs")["state"], totals(live)) == ("published", {"US": "10"})


def test_the_next_days_stock_is_no_correction(live):
    run = from_file(live, fields=FIELDS | {"region": "date"})
    for day in (1, 2):
        assert run(f"1,2026-01-0{day},10 2,2026-01-0{day},20")["state"] == "published"
    assert totals(live) == {"2026-01-01": "30", "2026-01-02": "30"}


@pytest.mark.parametrize("how", [CONCATENATED, {"expert_routine": {"sql": MADE_KEY.format("")}}])
def test_a_full_load_follows_a_record_to_its_computed_key(live, how):
    flow = layers.flow(second=BY_MADE_KEY, outbound={"mode": "full"})
    del flow["transformations"]["to_summary"]["rules"]
    flow["transformations"]["to_summary"] |= how
    live.apply(flow)

    def run(*rows):
        live.run("inbound", csv(*rows))
        return live.run("outbound")

    run((1, "EU", 10), (2, "EU", 20), (3, "EU", 5))
    assert run((2, "", "", "D"))["state"] == "published"
    request = run((1, "US", 10))
    assert holds(request) == [("WATCH", 13, 'k "1EU"')]
    assert (remedied(live, request, 1), totals(live)) == ("published", {"EU": "25", "US": "10"})
    clean_up_after(live, 400)
    assert (run((1, "CH", 10))["state"], totals(live)) == ("published", {"EU": "25", "CH": "10"})
    if how is CONCATENATED:
        assert (run((2, "UK", 20))["state"], totals(live)) == (
            "published",
            {"EU": "5", "UK": "20", "CH": "10"},
        )


@pytest.mark.parametrize("name", ["1", "3"], ids=["corrected", "later"])
def test_a_contract_that_comes_again_for_other_months_is_held_but_not_the_next_plan(live, name):
    (live.folder / "in").mkdir()
    flow = spreading({"type": "file", "path": "in/*.csv"}, CONTRACT, {"expert_routine": SPREAD})
    live.apply(flow)

    def run(name, *rows):
        file = live.write(f"in/{name}.csv", "\n".join(["id,first,last,amount", *rows, ""]))
        return live.run("near", file)

    run(1, "1,2026-01-01,2026-01-31,600", "2,2026-01-01,2026-02-28,60")
    assert run(2, "1,2027-01-01,2027-01-31,700", "2,2027-01-01,2027-02-28,70")["state"] == "published"
    year, amount = (2026, 600) if name == "1" else (2027, 700)
    request = run(name, f"1,{year}-07-01,{year}-12-31,{amount}")
    assert holds(request) == [("WATCH", 13, f'id "1", month "{year}01"')]
    assert (remedied(live, request, 1), total(live, "near")) == ("published", "1430")
    assert run(4, f"1,{year}-07-01,{year}-12-31,{amount + 6}")["state"] == "published"
    assert total(live, "near") == "1436"
