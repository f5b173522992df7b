"""Filters, paging and query counts, on requests that are written straight into the log."""

import re
from datetime import UTC, datetime

import pytest

from etlcore.messages import Message
from tests.monitor.history import CLOSED, UNUSUAL, flood, queries, with_packages
from tests.monitor.pages import opened, table_rows, words


def numbers(response):
    return [int(row.split()[0]) for row in table_rows(response)]


def test_an_empty_monitor_says_what_to_do_and_that_no_worker_is_alive(operator):
    page = words(operator.get("/monitor/"))
    assert "No requests yet" in page
    assert "No worker is alive" in page


def test_each_light_counts_its_states_and_filters_by_them(operator, logged):
    states = ["failed", "cancelled", "declined", "held", "waiting", "queued", "published"]
    runs = [logged(state).pk for state in states]
    page = words(operator.get("/monitor/"))
    assert re.findall(r"(Red|Yellow|Running|Green) (\d+)", page)[:4] == [
        ("Red", "3"),
        ("Yellow", "2"),
        ("Running", "1"),
        ("Green", "1"),
    ]
    assert numbers(operator.get("/monitor/?light=yellow")) == [runs[4], runs[3]]


def test_the_worklist_shows_a_held_request_with_its_warning(operator, logged):
    held = logged("held", says=Message(UNUSUAL, "Division 20 is unusual"))
    worklist = words(operator.get("/monitor/")).split("To decide")[1].split("Review")[0]
    assert f"Request {held.pk} · load_orders" in worklist
    assert "Division 20 is unusual" in worklist


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("load=other_load", [1]),
        ("message=ZDIV", [1, 0]),
        ("message=ZDIV+007", [0]),
        ("message=IS+closed", [1]),
        ("message=%25", []),
        ("since=2026-03-02", [2, 1]),
        ("until=2026-03-02", [1, 0]),
        ("since=2026-03-02&until=2026-03-02&light=red&load=other_load&message=ZDIV", [1]),
    ],
)
def test_filters_live_in_the_address(operator, logged, query, expected):
    days = [datetime(2026, 3, day, 23, 30, tzinfo=UTC) for day in (1, 2, 3)]
    runs = [
        logged("held", says=Message(UNUSUAL, "Division 20 is unusual"), started_at=days[0]),
        logged("failed", "other_load", says=Message(CLOSED, "Division 99 is closed"), started_at=days[1]),
        logged(started_at=days[2]),
    ]
    assert numbers(operator.get(f"/monitor/?{query}")) == [runs[index].pk for index in expected]


def test_times_and_days_are_those_of_the_browser(operator, logged):
    logged(started_at=datetime(2026, 3, 1, 23, 30, tzinfo=UTC))
    operator.cookies["timezone"] = "Europe/Berlin"
    assert "2026-03-02 00:30:00" in table_rows(operator.get("/monitor/?since=2026-03-02"))[0]
    operator.cookies["timezone"] = "Nowhere/Town"
    assert "2026-03-01 23:30:00" in table_rows(operator.get("/monitor/"))[0]


@pytest.mark.parametrize("query", ["since=yesterday", "until=9999-12-31", "light=blue", "message=%00"])
def test_a_filter_that_makes_no_sense_says_so(operator, query):
    assert "This filter cannot be used" in words(operator.get(f"/monitor/?{query}"))


def test_the_lists_are_paged_and_their_queries_do_not_grow(operator, logged):
    def add():
        return logged("held", says=Message(UNUSUAL, "Unusual")).pk

    urls = ["/monitor/", "/loads/", "/loads/load_orders/", "/stores/", "/stores/orders/requests/"]
    first = add()
    operator.get("/loads/")  # The first look after a request works out whether its load is out of date.
    few = [queries(operator, url) for url in urls]
    for _ in range(30):
        add()
    logged(load="other_load")
    operator.get("/loads/")
    assert [url for url, before in zip(urls, few, strict=True) if queries(operator, url) > before] == []
    assert len(numbers(operator.get("/monitor/"))) == 30
    assert numbers(operator.get("/monitor/?light=yellow&page=2")) == [first]


def test_a_thousand_packages_open_at_the_first_error_in_as_many_queries_as_one(operator, logged):
    small, large = logged("failed"), logged("failed")
    flood(with_packages(small, 1)[0], CLOSED, 1)
    packages = with_packages(large, 1000)
    flood(packages[2], UNUSUAL, 5)
    flood(packages[950], CLOSED, 5)
    flood(packages[776], CLOSED, 300)

    page = opened(operator, f"/monitor/{large.pk}/")

    assert re.findall(r'id="([\w-]+)" open data-first', page) == ["package-777", "package-777-step-0"]
    assert len(re.findall(r'id="package-\d+"', page)) == 20
    assert "The staged package is no longer on disk" in page
    assert queries(operator, f"/monitor/{large.pk}/") == queries(operator, f"/monitor/{small.pk}/")


def test_a_flood_keeps_its_exact_count_and_says_what_is_not_shown(operator, logged):
    run = logged("held")
    for package in with_packages(run, 2):
        flood(package, UNUSUAL, 1200)
    assert "Warning ZDIV 007 Trouble with record 1 2,400" in words(operator.get(f"/monitor/{run.pk}/"))
    second = words(operator.get(f"/monitor/{run.pk}/packages/2/"))
    assert "1,200 more messages were only counted" in second
    assert "Green" not in second
    group = f"/monitor/{run.pk}/messages/?type=W&message_id=ZDIV&number=7"
    assert "Show 1,000 messages" in words(operator.get(group))
    assert operator.get(f"{group}&all=1").text.count("Trouble with") == 1000


@pytest.mark.parametrize(("state", "polls"), [("running", True), ("held", True), ("failed", False)])
def test_polling_stops_in_a_final_state(operator, logged, state, polls):
    part = operator.get(f"/monitor/{logged(state).pk}/", headers={"HX-Request": "true"}).text
    assert ('hx-trigger="every' in part) == polls
    assert "<html" not in part


def test_a_queued_request_can_be_cancelled_once(operator, logged):
    url = f"/monitor/{logged('queued').pk}/cancel/"
    assert operator.get(url).status_code == 405
    assert "Cancelled by olga" in words(operator.post(url, follow=True))
    assert "nothing to cancel" in words(operator.post(url, follow=True))
