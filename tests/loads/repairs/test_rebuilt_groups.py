"""Rebuilding some records of a load whose routine relates them to others."""

import pytest

from tests.support.sales import amounts, flow, load, rebuild, refusal


def ending(*lines):
    body = "".join(f"    {line}\n" for line in ("rows = result_package", *lines))
    return {"end_routine": f"def end_routine(result_package, ctx):\n{body}"}


def year_totals(factor):
    return ending(f"rows['amount'] = rows.groupby('year').amount.transform('sum') * {factor}")


@pytest.mark.parametrize(
    "settings", [{"semantic_key": ["year"]}, {"mode": "snapshot"}], ids=["key", "source"]
)
def test_the_routine_sees_the_records_outside_the_selection(live, settings):
    live.apply(flow("cube", code=year_totals(1), **settings))
    load(live, "1,2024,10", "2,2024,20")
    live.apply(flow("cube", code=year_totals(2), **settings))
    rebuild(live, "--where", "id=1")
    assert amounts(live) == {"1": 60, "2": 30}
    rebuild(live, "--where", "id=2")
    assert amounts(live) == {"1": 60, "2": 60}
    assert "No difference in sales" in live.command("verify", "load").stdout


def test_merged_rows_are_rebuilt_only_by_whole_groups(live):
    live.apply(flow("cube", semantic_key=["id"]))
    load(live, "1,2024,10", "1,2025,5", "2,2024,20")
    merging = ending("return rows.groupby('id', as_index=False).agg({'year': 'max', 'amount': 'max'})")
    live.apply(flow("cube", code=merging, semantic_key=["id"]))
    assert "semantic key" in refusal(live.result("rebuild", "load", "--where", "year=2024"))
    rebuild(live, "--where", "id=1")
    assert amounts(live) == {"1": 10, "2": 20}
