"""A load whose filter changes from run to run."""

from tests.support.documents import green
from tests.support.sales import DOUBLED, FIELDS, amounts, correct, flow, load, only, rebuild, repost


def test_an_entry_is_reposted_and_rebuilt_under_the_filter_of_its_own_request(live):
    live.apply(flow("cube", on_error="continue", **only("2024")))
    load(live, "1,2024,x", "2,2024,20", "3,2025,y")
    live.apply(flow("cube", on_error="continue", **only("2025")))
    load(live, "3,2025,30")
    live.ok("errors", "load", "--all", "--set", "amount=10")
    repost(live)
    assert amounts(live) == {"1": 10, "2": 20, "3": 30}
    live.apply(flow("cube", DOUBLED))
    rebuild(live)
    assert amounts(live) == {"1": 20, "2": 40, "3": 60}


def test_a_reposted_row_is_replaced_by_the_snapshot_of_its_own_year(live):
    def snapshots_of(year):
        live.apply(flow("cube", mode="snapshot", on_error="continue", max_deleted_percent=100, **only(year)))

    snapshots_of("2024")
    load(live, "1,2024,x", "2,2024,20")
    snapshots_of("2025")
    correct(live, "amount=10")
    repost(live)
    load(live, "3,2025,30")
    assert amounts(live) == {"1": 10, "2": 20, "3": 30}
    snapshots_of("2024")
    load(live, "1,2024,11")
    assert amounts(live) == {"1": 11, "3": 30}


def test_the_mark_goes_once_snapshots_have_replaced_every_year(live):
    live.apply(flow("cube", mode="snapshot", max_deleted_percent=100))
    load(live, "1,2024,10", "2,2025,20")
    for year, status in (("2024", 1), ("2025", 0)):
        live.apply(flow("cube", DOUBLED, mode="snapshot", max_deleted_percent=100, **only(year)))
        load(live, "1,2024,10", "2,2025,20")
        assert live.command("status").returncode == status


def test_a_snapshot_replaces_the_rows_that_were_filtered_by_a_field_that_is_gone(live):
    source = {"fields": FIELDS | {"firm": "char(1)"}}
    for firm in "AB":
        live.apply(flow("cube", source=source, mode="snapshot", filter={"firm": [{"low": firm}]}))
        load(live, "1,2024,10,A", "2,2024,20,B", header="id,year,amount,firm")
    live.apply(flow("cube", mode="snapshot"))
    load(live, "1,2024,11", "2,2024,21")
    assert amounts(live) == {"1": 11, "2": 21}


def test_verify_recomputes_all_runs_that_were_rebuilt(live):
    for year in ("2024", "2025"):
        live.apply(flow("cube", **only(year)))
        load(live, "1,2024,10", "2,2025,20")
    rebuild(live)
    assert "recomputed from 4 records" in live.ok("verify", "load")


def test_a_delta_goes_on_once_a_rebuild_has_applied_its_new_filter(live):
    live.apply(flow("cube", mode="delta", **only("2024")))
    load(live, "1,2024,10", "2,2025,20")
    live.apply(flow("cube", mode="delta"))
    rebuild(live)
    live.write("more.csv", "id,year,amount\n3,2025,30\n")
    green(live.result("run", "load", "--file", live.folder / "more.csv"))
    assert amounts(live) == {"1": 10, "2": 20, "3": 30}
