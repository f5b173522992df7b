"""Flows as the first release's wizard made them: a full load into a store with the key of one file."""

import pytest


def wizard_flow(live, time="month", figure="amount"):
    fields = {"centre": "int", time: "text", figure: "dec(15,2)"}
    rules = {name: name for name in fields}
    live.apply(
        {
            "sources": {"costs_source": {"type": "file", "fields": fields}},
            "stores": {"costs": {"type": "standard", "key": ["centre"], "fields": fields}},
            "transformations": {"to_costs": {"source": "costs_source", "target": "costs", "rules": rules}},
            "loads": {"load_costs": {"transformation": "to_costs"}},
        }
    )

    def run(month, amount):
        lines = [",".join(fields), *(f"{centre},2026-{month:02},{amount}" for centre in (4000, 4100)), ""]
        return live.run("load_costs", live.write(f"costs_{month}_{amount}.csv", "\n".join(lines)))

    return run


@pytest.mark.parametrize(("remedy", "total"), [(1, "222.00"), (2, "200.00")])
def test_the_next_period_is_held_once_before_it_overwrites_the_last(live, remedy, total):
    run = wizard_flow(live)
    run(1, 5)
    assert run(1, 1)["light"] == "green"
    held = run(2, 10)
    assert "2026-01 would become 2026-02" in str(held["holds"])
    assert live.result("remedy", held["request"], remedy)["light"] == "green"
    assert run(3, 100)["light"] == "green"
    assert live.query("SELECT sum(amount) FROM costs") == [(total,)]


@pytest.mark.parametrize("names", [{"figure": "price"}, {"time": "as_of"}])
def test_a_list_that_updates_its_rows_stays_green(live, names):
    run = wizard_flow(live, **names)
    assert [run(1, 1)["light"], run(2, 10)["light"]] == ["green", "green"]
