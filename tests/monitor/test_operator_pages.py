"""The grid, the timeline, staged data, the catalogue and housekeeping."""

import html
import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from etlapp.loads.models import BackgroundTask, DataPackage, LoadMessage, LoadRequest, Retention
from etlcore.messages import Message, MessageKind
from monitor.requests.timeline import timeline_of
from tests.monitor.history import CLOSED, UNUSUAL, flood, queries, with_packages
from tests.monitor.pages import opened, orders, orders_flow, table_rows, words
from tests.support.programs import wait_until
from tests.support.users import user_with

INSTRUCTIONS = "/monitor/messages/instructions/?id=ZDIV&number=7"


def test_the_grid_counts_each_light_on_the_browsers_days_and_leads_to_the_requests(operator, logged):
    # In Berlin, 29 March 2026 has 23 hours and ends at 22:00 UTC.
    red = logged("failed", started_at=datetime(2026, 3, 29, 21, 59, tzinfo=UTC))
    for state in ("published", "loaded"):
        logged(state, started_at=datetime(2026, 3, 29, 22, 0, tzinfo=UTC))
    logged("held", "other_load", started_at=datetime(2026, 3, 16, 23, 0, tzinfo=UTC))
    logged("failed", "other_load", started_at=datetime(2026, 3, 16, 22, 59, tzinfo=UTC))
    operator.cookies["timezone"] = "Europe/Berlin"

    page = operator.get("/monitor/days/?until=2026-03-30").text

    links = {
        label: url for url, label in re.findall(r'href="([^"]+)" title="[^"]+" aria-label="([^"]+)"', page)
    }
    green = "2 green: load_orders on 30 March"
    assert list(links) == ["1 red: load_orders on 29 March", green, "1 yellow: other_load on 17 March"]
    assert links["1 red: load_orders on 29 March"] == f"/monitor/{red.pk}/"
    assert len(table_rows(operator.get(html.unescape(links[green])))) == 2
    assert "Enter a valid date" in words(operator.get("/monitor/days/?until=soon"))


def test_the_grid_the_catalogue_and_searches_take_as_many_queries_for_many_requests(operator, logged):
    searches = [f"/monitor/?{query}" for query in ("message=ZDIV", "message=odd", "load=load_orders")]
    urls = ["/monitor/days/", "/monitor/messages/", *searches]
    logged("failed", says=Message(CLOSED, "Odd"))
    few = [queries(operator, url) for url in urls]
    for number in range(1, 61):
        logged("failed", says=Message(MessageKind("E", "ZDIV", number), "Odd"))
    assert [queries(operator, url) for url in urls] == few


def test_the_timeline_has_a_lane_for_each_worker_and_cuts_a_long_pause_short(operator, logged):
    def at(seconds):
        return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds)

    times = {"extraction_started_at": at(0), "extraction_ended_at": at(10)}
    run = logged(publication_started_at=at(3680), publication_ended_at=at(3698), **times)
    spans = [("a:1", 10, 30), ("b:2", 20, 80), ("a:1", 30, 40), ("b:2", 25, 35)]
    for package, (worker, start, end) in zip(with_packages(run, 4), spans, strict=True):
        package.worker, package.started_at, package.ended_at = worker, at(start), at(end)
        package.save()

    lanes = [(lane.name, [(bar.x, bar.width) for bar in lane.bars]) for lane in timeline_of(run).lanes]

    # 98 busy seconds and a pause that is 20 wide share a width of 1,000.
    workers = [("a:1", [(100, 200), (300, 100)]), ("b:2", [(200, 600)]), ("b:2", [(250, 100)])]
    assert lanes == [("Extraction", [(0, 100)]), *workers, ("Publication", [(820, 180)])]
    page = words(opened(operator, f"/monitor/{run.pk}/"))
    assert "Extraction Green 10.0 s" in page
    assert "Publication Green 18.0 s" in page
    assert "nothing ran for 1 h 0 min" in page


def test_one_red_package_among_thousands_keeps_its_own_bar_which_opens_it(operator, logged):
    run, start = logged("failed"), timezone.now()
    packages = with_packages(run, 2000)
    for package in packages:
        package.worker, package.started_at = "a:1", start + timedelta(seconds=package.number)
        package.ended_at = package.started_at + timedelta(seconds=1)
    packages[1233].light = "red"
    DataPackage.objects.filter(request=run).delete()
    DataPackage.objects.bulk_create(packages)
    [lane] = timeline_of(run).lanes
    assert lane.packages == 2000
    assert len(lane.bars) < 100
    assert (lane.bars[-1].tone, lane.bars[-1].first, lane.bars[-1].width) == ("red", 1234, 3)
    assert 'id="package-1234" open' in operator.get(f"/monitor/{run.pk}/?package=1234").text


def test_instructions_are_shown_where_their_message_opens(operator, logged):
    run = logged("held")
    flood(with_packages(run, 1)[0], UNUSUAL, 1)
    saved = operator.post(
        f"{INSTRUCTIONS}&next=/monitor/{run.pk}/", {"text": "Ask <Sales>: https://wiki.example/7"}
    )
    assert saved.url == f"/monitor/{run.pk}/"
    page = opened(operator, saved.url)
    assert "Ask &lt;Sales&gt;" in page
    assert 'href="https://wiki.example/7"' in page
    [row] = table_rows(operator.get("/monitor/messages/?q=sales"))
    assert row.startswith("ZDIV 007 Warning Trouble with record 1")


def test_a_stale_form_shows_the_other_text_and_an_empty_text_removes_the_instructions(operator):
    operator.post(INSTRUCTIONS, {"text": "First"})
    refused = operator.post(INSTRUCTIONS, {"text": "Second"})
    assert "olga has written the following meanwhile. Save again to replace it. First" in words(refused)
    assert "Second</textarea>" in refused.text
    assert table_rows(operator.get("/monitor/messages/")) == ["ZDIV 007 Never First"]
    based_on = re.search(r'name="based_on" value="([^"]+)"', refused.text)[1]
    removed = operator.post(f"{INSTRUCTIONS}&next=//elsewhere.example/", {"text": "", "based_on": based_on})
    assert removed.url == "/monitor/messages/"
    assert "No messages yet" in words(operator.get(removed.url))
    assert "less than or equal to 999" in words(operator.get(f"{INSTRUCTIONS}000"))


def test_staged_data_is_paged_and_a_request_outlives_its_data_and_messages(live, operator):
    live.apply(orders_flow(package_size=150))
    rows = [f"<i>{n:03},{99 if n == 270 else 10},{n}.50,EUR" for n in range(1, 301)]
    number = live.run("load_orders", orders(*rows))["request"]
    request_url, data_url = f"/monitor/{number}/", f"/monitor/{number}/packages/2/data/"
    assert f"{data_url}?record=120" in opened(operator, request_url)
    assert re.search(r"Extraction .*? \d+(\.\d)? m?s", words(operator.get(request_url)))
    shown = table_rows(operator.get(f"{data_url}?record=120"))
    assert len(shown) == 50
    assert shown[19] == "120 271 <i>270 99 270.50 EUR Error Division 99 is closed"

    operator.force_login(user_with("ada", "administrator"))
    assert re.findall(r' min="(\d+)"', operator.get("/monitor/housekeeping/").text) == ["1"] * 3
    settings = {"package_days": 2, "rollback_days": 90, "message_days": 2}
    assert "greater than or equal to 1" in words(
        operator.post("/monitor/housekeeping/", settings | {"message_days": 0})
    )
    assert Retention.get().package_days == 30
    operator.post("/monitor/housekeeping/", settings)
    LoadRequest.objects.update(ended_at=timezone.now() - timedelta(3))
    kept = LoadMessage.objects.count()
    operator.post("/monitor/housekeeping/run/")
    wait_until(BackgroundTask.objects.exclude(ended_at=None).exists, "housekeeping")

    result = words(operator.get("/monitor/housekeeping/"))
    assert f"packages were removed 1 Earlier versions of stores removed 0 Messages removed {kept}" in result
    assert re.search(r"Stores and packages [\d.]+ [KM]B", words(operator.get("/monitor/housekeeping/space/")))
    assert "Housekeeping has removed this package's data" in words(operator.get(data_url))
    page = words(operator.get(request_url))
    assert "Division 99 is closed" in page
    assert "Removed by housekeeping 1" in page
    assert "Housekeeping has removed its 1 message" in words(operator.get(f"{request_url}packages/2/"))
    assert "Their count stays" in words(operator.get(f"{request_url}messages/?phase=extraction"))
    assert len(table_rows(operator.get("/monitor/?message=is+closed"))) == 1
