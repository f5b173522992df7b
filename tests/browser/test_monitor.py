"""The operator's pages in Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from tests.monitor.pages import CHECK, orders, orders_flow

# A record of division 50 holds its package until a file named after it appears.
GATED = CHECK.replace(
    "    return",
    """\
    import os, time
    while source_fields.DIVISION == "50" and not os.path.exists(GATES + source_fields.ID):
        time.sleep(0.05)
    return""",
)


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


def decide(page, light, reason):
    page.locator("header").get_by_role("button", name=f"Set {light}").click()
    page.get_by_role("textbox", name="Reason").fill(reason)
    page.get_by_role("dialog").get_by_role("button", name=f"Set {light}").click()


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
