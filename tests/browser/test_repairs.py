"""A header and a rule change, and an operator repairs the stores in Chromium."""

from playwright.sync_api import expect

from tests.support import layers
from tests.support.browsing import press
from tests.support.layers import csv, sales, summary


def flow(amount="amount"):
    """The cube has each item's amount under the region of its header."""
    whole = layers.flow(inbound={"mode": "full"}, outbound={"lookups": "follow"})
    whole["stores"]["headers"] = {"type": "standard", "key": ["id"], "fields": layers.FIELDS}
    whole["transformations"]["to_headers"] = {"source": "file", "target": "headers", "rules": layers.RULES}
    whole["transformations"]["to_summary"]["rules"] = {
        "region": "LOOKUP(headers.region, id)",
        "amount": amount,
    }
    whole["loads"]["load_headers"] = {"transformation": "to_headers"}
    return whole


def test_a_changed_header_and_rule_are_rebuilt_an_old_request_is_undone_and_rows_are_removed(page, server):
    server.apply(flow())
    server.run("load_headers", csv((1, "EU", 0), (2, "EU", 0), (3, "EU", 0)))
    old = server.run("inbound", csv((1, "DE", 10), (2, "FR", 20)))["request"]
    server.run("inbound", csv((2, "FR", 25), (3, "DE", 100)))
    server.run("outbound")
    server.run("load_headers", csv((3, "US", 0)))
    server.apply(flow("amount * 2"))

    page.goto("/loads/outbound/")
    expect(page.locator("#outdated")).to_contain_text("Out of date")
    page.locator("#outdated").get_by_role("link", name="Rebuild…").click()
    press(page, "Show the effect")
    expect(page.locator("#changed-rows tbody tr")).to_contain_text(["135.00 → 70.00", "200.00"])
    page.locator("#confirm").dblclick()
    expect(page.locator("#outcome")).to_contain_text("Rebuilt")
    assert summary(server) == {"EU": "70", "US": "200"}
    page.go_back()
    page.reload()
    expect(page.locator("#effect")).to_contain_text("This was started as request")
    page.goto("/loads/outbound/")
    expect(page.locator("#outdated")).to_have_count(0)

    page.goto(f"/monitor/{old}/")
    press(page, "Undo…", "link")
    page.get_by_label("Reason").fill("Wrong file")
    expect(page.locator("#changed-rows tbody tr")).to_contain_text(["Deleted"])
    press(page, f"Undo request {old}")
    expect(page.locator("#outcome")).to_contain_text("0 new, 0 changed, 1 deleted")
    page.locator("#outcome").get_by_role("link", name=f"Request {old}").click()
    expect(page.locator("#light")).to_have_text("Undone")

    page.goto("/stores/sales/?f.region==DE")
    press(page, "Remove…", "link")
    page.get_by_label("Reason").fill("Not ours")
    page.get_by_label("Reason").press("Enter")
    expect(page.locator("#confirm")).to_have_text("Remove 1 row")
    page.get_by_label("Value", exact=True).fill("FR")
    page.locator("#confirm").click()
    expect(page.locator("main")).to_contain_text("the preview was of another selection")
    expect(page.locator("#changed-rows")).to_contain_text("FR")
    page.locator("#confirm").click()
    expect(page.locator("#outcome")).to_contain_text("Removed")
    expect(page.locator("#reason")).to_have_text("Not ours")

    page.goto("/loads/outbound/")
    press(page, "Start load")
    expect(page.locator("#light")).to_have_text("Green")
    assert (sales(server), summary(server)) == ({"3": "100"}, {"US": "200"})
