"""Repairing a load in Chromium, against a real server."""

from playwright.sync_api import expect

from tests.support import layers, orders
from tests.support.layers import csv, sales, summary


def test_rejected_records_are_corrected_and_reposted_and_then_a_request_is_deleted(page, server):
    server.apply(layers.flow(inbound={"on_error": "continue"}))
    rows = [
        (1, "EU", 10),
        (2, "EU", "n/a"),
        (3, "US", "n/a"),
        (4, "Europe", 4),
        (5, "US", "?"),
        (2, "EU", 25),
    ]
    first = server.run("inbound", csv(*rows))["request"]
    page.goto(f"/monitor/{first}/")
    page.get_by_role("link", name="5 wait in the error stack").click()

    page.locator("#causes").get_by_role("link", name='"n/a"').click()
    page.get_by_label("All 2").check()
    page.get_by_label("New value").fill("20")
    page.get_by_label("New value").press("Enter")
    expect(page.get_by_text("Corrected 2 entries.")).to_be_visible()

    page.get_by_role("link", name="Show all").click()
    page.locator("#records tr", has_text="Europe").get_by_role("link", name="Edit entry").click()
    page.get_by_label("region").fill("EU")
    page.get_by_role("button", name="Save").click()

    page.locator("#records tbody tr", has_text="?").get_by_role("checkbox").check()
    page.get_by_role("button", name="Discard…").click()
    page.get_by_label("Reason").fill("A test booking")
    page.get_by_role("button", name="Discard", exact=True).click()
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("#changes tbody tr")).to_contain_text(
        ["A test booking", "“Europe” to “EU”", "admin", "n/a"]
    )

    page.get_by_role("button", name="Repost 4 records").click()
    expect(page.locator("#light")).to_have_text("Green")
    repost = page.url
    assert sales(server) == {"1": "10", "2": "25", "3": "20", "4": "4"}

    onward = server.run("outbound")["request"]
    page.goto(repost)
    page.get_by_role("link", name="Delete…").click()
    expect(page.locator("#casualties tbody tr")).to_contain_text(["You chose it", "has fetched the data"])
    page.get_by_role("button", name="Delete 2 requests").click()
    expect(page.locator("#outcome")).to_contain_text("Deleted")
    assert (sales(server), summary(server)) == ({"1": "10"}, {})
    assert (server.show(onward)["state"], len(layers.stack(server))) == ("deleted", 4)


def test_a_store_is_activated_and_a_drifting_load_is_reviewed_and_verified(page, server):
    positive = {"start_routine": orders.start_routine("return source_package[source_package.amount > 0]")}
    server.apply(layers.flow("b_", onward=positive, store={"activation": "manual"}))
    for amount in (10, 30):
        server.run("b_inbound", csv((1, "EU", amount)))
        page.goto("/stores/b_sales/")
        page.get_by_role("button", name="Activate").click()
        expect(page.locator("#activation")).to_have_count(0)
        onward = server.run("b_outbound")["request"]
    page.goto(f"/monitor/{onward}/")
    expect(page.locator("#pointer-before")).to_have_text(f"request {onward - 3}")
    expect(page.locator("#pointer-after")).to_contain_text(f"request {onward - 1}")
    server.decide(onward, "green")

    page.goto("/loads/b_outbound/")
    expect(page.locator("#review")).to_contain_text("start routine, line 2")
    page.get_by_role("button", name="Verify").click()
    expect(page.locator("#verification")).to_contain_text("1 key differs")
    expect(page.locator(".differences td.number")).to_have_text(["40.00", "30.00", "10.00"])
