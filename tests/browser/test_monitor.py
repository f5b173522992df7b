"""The operator's pages in Chromium, against a real server."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.monitor.pages import CHECK, orders, orders_flow
from tests.support.browsing import save

# A record of division 50 holds its package until a file named after it appears.
GATED = CHECK.replace(
    "    return",
    """\
    import os, time
    while source_fields.DIVISION == "50" and not os.path.exists(GATES + source_fields.ID):
        time.sleep(0.05)
    return""",
)

END_ROUTINE = """\
def end_routine(result_package, ctx):
    large = result_package[result_package.AMOUNT > 1000]
    ctx.monitor.warning("Order {ID} is large", id="ZBIG", number=3, records=large)
    result_package["DIVISION"] = "77"
    return result_package
"""


@pytest.fixture(scope="module", autouse=True)
def _flow(server):
    server.apply(orders_flow(GATED.replace("GATES", repr(f"{server.folder}/gate-"))))


def start(page, *rows):
    page.get_by_role("link", name="Loads").first.click()
    page.get_by_role("link", name="Start load_orders").click()
    content = {"name": "orders.csv", "mimeType": "text/csv", "buffer": orders(*rows).encode()}
    page.get_by_label("Read another file").set_input_files(content)
    page.get_by_role("button", name="Start load").click()
    page.wait_for_url(re.compile(r"/monitor/\d+/"))
    return int(page.url.split("/")[-2])


def after_a_poll(page):
    for _ in range(2):  # The second is sent after the first has changed the page.
        page.wait_for_event("request", lambda request: "hx-trigger" in request.headers)


def test_an_end_routine_is_written_run_and_its_warning_decided(page, server):
    server.write("sales.csv", orders("a,10,5.00,EUR", "b,10,7.25,EUR", "c,10,2500.00,EUR"))
    server.apply(json.loads(json.dumps(orders_flow()).replace("order", "sale")))
    page.get_by_text("Model", exact=True).click()
    page.get_by_role("link", name="Transformations").click()
    page.get_by_role("link", name="to_sales", exact=True).click()
    pencil = page.get_by_role("link", name="Edit end routine").locator("svg")
    expect(pencil).to_have_count(0)

    page.get_by_role("link", name="Create end routine").click()
    page.locator(".ace_content").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(END_ROUTINE)
    save(page)
    page.get_by_role("link", name="Back to the transformation").click()
    expect(pencil).to_be_visible()
    page.get_by_role("button", name="Activate").click()
    expect(page.get_by_text("Active, version 2")).to_be_visible()

    page.get_by_role("link", name="load_sales").click()
    page.get_by_role("button", name="Start load").click()
    expect(page.locator("#light")).to_have_text("Yellow")
    groups = page.locator("#groups")
    groups.get_by_text("ZBIG 003").click()
    expect(groups.locator(".record")).to_contain_text("2500.00")
    expect(groups.locator("mark")).to_contain_text("ctx.monitor.warning")
    expect(page.locator("#package-2 .record")).to_be_visible()
    assert server.query("SELECT * FROM sales") == []

    page.locator("#set-green").click()
    page.get_by_role("textbox", name="Reason").fill("Confirmed by sales")
    page.get_by_role("dialog").get_by_role("button", name="Set green").click()
    expect(page.locator("#light")).to_have_text("Green")
    expect(page.locator("#technical")).to_have_text("Yellow")
    expect(page.locator("#decisions")).to_contain_text("Confirmed by sales")

    page.locator("#outcome").get_by_role("link", name="sales").click()
    rows = ["a 77 5.00 EUR", "b 77 7.25 EUR", "c 77 2,500.00 EUR"]
    expect(page.locator("tbody tr")).to_have_text(rows, use_inner_text=True)
    expect(page.locator("tfoot")).to_contain_text("2,512.25")


def test_a_running_request_updates_without_disturbing_its_reader_and_stops_when_final(page, server):
    page.set_viewport_size({"width": 1200, "height": 500})
    start(page, "a,10,1.00,EUR", "b,10,2.00,EUR", "slow,50,3.00,EUR")
    expect(page.locator("#outcome")).to_contain_text("1 of 2 packages done")
    second = page.locator("#package-2 > summary")
    second.click()
    expect(page.locator("#package-2")).to_contain_text("Its steps appear")
    page.evaluate("scrollTo(0, 120)")
    after_a_poll(page)
    assert page.evaluate("scrollY") == 120

    server.write("gate-slow", "")

    expect(page.locator("#light")).to_have_text("Green")
    expect(page.locator("#package-2").get_by_text("Rules")).to_be_visible()
    expect(second).to_be_focused()
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    page.wait_for_timeout(2500)
    assert sent == []


def test_a_typed_reason_outlives_polling_and_a_decision_made_elsewhere_is_reported(page, server):
    number = start(page, "c,20,1.00,EUR")
    expect(page.locator(".listing mark")).to_contain_text("ctx.monitor.warning")
    page.locator("#set-green").click()
    submit = page.get_by_role("dialog").get_by_role("button", name="Set green")
    submit.click()
    reason = page.get_by_role("textbox", name="Reason")
    expect(reason).to_be_focused()
    reason.fill("Agreed with sales")

    server.decide(number, "red")

    expect(page.locator("#light")).to_have_text("Red")
    expect(reason).to_have_value("Agreed with sales")
    expect(reason).to_be_focused()
    submit.click()
    expect(page.locator("#messages")).to_contain_text("has already set")


def test_a_long_group_of_messages_shows_the_rest_on_demand(page):
    start(page, *(f"many{index},10,none,EUR" for index in range(12)))
    expect(page.locator("#light")).to_have_text("Red")
    group = page.locator("#groups > details", has_text="VALUE")
    group.locator("summary").first.click()
    expect(group.locator("details")).to_have_count(10)
    group.get_by_role("button", name="Show 12 messages").click()
    expect(group.locator("details")).to_have_count(12)
    group.get_by_text("line 13").click()
    expect(group.locator(".record").last).to_contain_text("many11")


def test_a_request_is_cancelled_and_restarted(page, server):
    start(page, "stuck,50,1.00,EUR")
    page.locator("#cancel").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel request").click()
    expect(page.locator("#outcome")).to_contain_text("Cancelled")
    server.write("gate-stuck", "")
    page.locator("#restart").click()
    page.get_by_role("dialog").get_by_role("button", name="Restart").click()
    expect(page.locator("#light")).to_have_text("Green")


def test_the_list_gains_requests_while_someone_types_and_an_expired_login_leads_to_the_login(page, server):
    page.goto("/monitor/")
    expect(page.locator("#workers")).to_have_text("1 worker alive")
    page.get_by_label("Message").fill("Division 99")
    number = server.run("load_orders", orders("d,99,1.00,EUR"))["request"]
    expect(page.locator(f"#request-{number}")).to_contain_text("Division 99 is closed")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("message=Division"))
    expect(page.locator("tbody tr")).to_have_count(1)

    page.goto("/monitor/?light=red")
    page.context.clear_cookies(name="sessionid")
    page.wait_for_url(re.compile(r"/login/\?next=/monitor/%3Flight%3Dred"))


def test_a_reference_row_is_changed_in_its_form(page):
    page.goto("/stores/TCURX/")
    page.get_by_label("Filter by CURRKEY").fill("KWD")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Change").last.click()
    page.locator("[name=CURRDEC]").fill("4")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#outcome")).to_contain_text("1 changed")
    expect(page.locator("tbody tr", has_text="KWD")).to_contain_text("4")


def test_the_monitor_fits_a_phone(page, server):
    number = server.run("load_orders", orders(f"e,10,{'9' * 200},EUR"))["request"]
    page.set_viewport_size({"width": 375, "height": 700})
    for url in ("/monitor/", "/loads/", "/loads/load_orders/", f"/monitor/{number}/"):
        page.goto(url, wait_until="networkidle")
        assert page.evaluate("document.documentElement.scrollWidth") == 375, url
