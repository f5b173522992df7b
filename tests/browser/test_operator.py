"""An operator's morning in Chromium, against a real server."""

import re

from playwright.sync_api import expect

from tests.monitor.pages import orders, orders_flow


def test_an_operator_traces_a_red_light_weighs_a_yellow_one_and_hands_a_script_a_token(page, server):
    server.apply(orders_flow())
    server.run("load_orders", orders("a,10,5.00,EUR", "b,10,7.25,EUR", "c,99,1.00,EUR"))
    server.run("load_orders", orders("a,20,1005.00,EUR", "b,10,7.25,USD"))
    tabs = page.get_by_role("navigation", name="Views of the monitor")

    page.goto("/monitor/")
    tabs.get_by_role("link", name="By day").click()
    page.get_by_role("link", name="1 red: load_orders").click()
    expect(page.locator(".record")).to_contain_text("99")
    expect(page.locator(".listing mark")).to_contain_text("raise Abort")

    page.get_by_role("link", name="Write instructions").click()
    page.get_by_label("Instructions").fill("Ask Sales which division took over.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#tree .instruction")).to_contain_text("Ask Sales which division took over.")
    page.get_by_role("link", name="Among its package's records").click()
    expect(page.locator("tr[aria-current]")).to_contain_text("Division 99 is closed")
    page.go_back()
    page.locator("#timeline a rect.green").click()
    expect(page.get_by_role("link", name="Staged data of package 1")).to_be_visible()

    page.goto("/monitor/")
    page.get_by_role("link", name="Review request").click()
    expect(page.locator("#forecast tbody tr")).to_contain_text(["+1,005.00", "+7.25"])
    page.locator("#set-green").click()
    page.locator("#green-reason").fill("Sales confirmed it")
    page.locator("#green-dialog").get_by_role("button", name="Set green").click()
    expect(page.locator("#outcome")).to_contain_text("2 new, 0 changed")
    expect(page.locator("#forecast")).to_have_count(0)

    page.goto("/monitor/housekeeping/")
    expect(page.locator("#last-run")).to_contain_text(
        re.compile("started by Loadlight.*Space freed", re.DOTALL)
    )
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#last-run")).to_contain_text(re.compile("started by admin.*Space freed", re.DOTALL))
    expect(page.locator("#space")).to_contain_text("Database")

    page.locator(".shell summary", has_text="admin").click()
    page.get_by_role("link", name="API tokens").click()
    page.get_by_label("Name").fill("Scheduler")
    page.get_by_role("button", name="Create token").click()
    secret = page.locator("#secret:visible").inner_text()
    page.get_by_role("link", name="API reference").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(secret)
    page.locator(".modal-ux .authorize").click()
    page.locator(".modal-ux .btn-done").click()
    page.get_by_text("List Loads").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("load_orders")
