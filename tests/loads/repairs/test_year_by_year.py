"""A load whose filter changes from run to run."""

from tests.support.sales import DOUBLED, amounts, correct, flow, load, only, rebuild, repost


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
