"""Repairing a load in Chromium, against a real server."""

from playwright.sync_api import expect

from tests.support import layers, orders, stacks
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


def test_a_store_is_activated_and_a_load_with_a_changed_rule_is_verified(page, server):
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

    doubled = layers.flow("b_", onward=positive, store={"activation": "manual"})
    doubled["transformations"]["b_to_summary"]["rules"]["amount"] = "amount * 2"
    server.apply(doubled)
    page.goto("/loads/b_outbound/")
    page.get_by_role("button", name="Verify").click()
    expect(page.locator("#verification")).to_contain_text("1 key differs")
    expect(page.locator(".differences td.number")).to_have_text(["30.00", "60.00", "-30.00"])


def test_a_damaged_row_waits_for_its_own_fields_and_an_empty_value_is_asked_about(page, server):
    server.apply(stacks.flow(prefix="c_", source={"record_mode": "", "fields": stacks.FIELDS}))
    server.run("c_post", "id,day,amount\n3,x,3.00\n4,7,1,250.00\n")
    page.goto("/loads/c_post/errors/")
    page.get_by_label("All 2").check()
    page.get_by_role("button", name="Correct").click()
    expect(page.get_by_role("heading", name="Empty day in 2 entries?")).to_be_visible()
    page.get_by_role("link", name="Cancel").click()
    assert [entry["values"]["day"] for entry in stacks.entries(server, "c_post")] == ["x", "7"]
    page.get_by_label("All 2").check()
    page.get_by_role("button", name="Correct").click()
    page.get_by_role("button", name="Empty the field").click()
    expect(page.get_by_text("1 damaged row stays")).to_be_visible()
    page.get_by_role("button", name="Repost 2 records").click()
    expect(page.locator("#light")).to_have_text("Green")
    assert stacks.book(server, "c_book", "id, day, amount::INT") == [(3, None, 3)]

    page.goto("/loads/c_post/errors/")
    page.locator("#records tr", has_text="unconfirmed").get_by_role("link", name="Edit entry").click()
    page.get_by_label("amount").fill("1250.00")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("#changes")).to_contain_text("Confirmed its fields")
    page.get_by_role("button", name="Repost 1 record").click()
    expect(page.locator("#light")).to_have_text("Green")
    assert stacks.book(server, "c_book") == [(3, 3), (4, 1250)]


def test_two_people_who_edit_one_entry_keep_both_changes_or_see_the_conflict(page, server):
    server.apply(stacks.flow(prefix="d_"))
    server.run("d_post", stacks.csv((1, "x", "bad")))
    [entry] = stacks.entries(server, "d_post")
    tabs = [page, page.context.new_page(), page.context.new_page()]
    for tab in tabs:
        tab.goto(f"/loads/d_post/errors/{entry['id']}/")
    for tab, field, value in zip(tabs, ("day", "amount", "amount"), ("5", "10", "11"), strict=True):
        tab.get_by_label(field).fill(value)
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_text("Nothing was saved" if value == "11" else "Saved entry")).to_be_visible()
    assert stacks.entries(server, "d_post")[0]["values"] == {
        "id": "1",
        "day": "5",
        "amount": "10",
        "mode": "",
    }
    expect(tab.get_by_text('amount is now "10"')).to_be_visible()
    expect(tab.get_by_label("day")).to_have_value("5")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_text("Saved entry")).to_be_visible()
    assert stacks.entries(server, "d_post")[0]["values"] == {
        "id": "1",
        "day": "5",
        "amount": "11",
        "mode": "",
    }


def test_the_page_says_what_a_change_of_definitions_has_done_to_the_entries(page, server):
    content = stacks.flow(prefix="e_")
    server.apply(content)
    server.run("e_post", stacks.csv((1, "x", 5)))
    content["stores"]["e_other"] = content["stores"]["e_book"]
    content["transformations"]["e_to_book"]["target"] = "e_other"
    server.apply(content)
    server.run("e_post", stacks.csv((2, "x", 7)))
    content["sources"]["e_postings"]["fields"] = {
        "id": "int",
        "day": "int",
        "cents": "int",
        "mode": "char(1)",
    }
    content["transformations"]["e_to_book"]["rules"] = stacks.OVERWRITING | {"amount": "cents / 100"}
    server.apply(content)

    page.goto("/loads/e_post/errors/")
    expect(page.locator("#objection")).to_contain_text("has no value for cents")
    expect(page.locator("#aside")).to_contain_text("1 record is set aside")
    page.locator("#aside").get_by_role("link").click()
    expect(page.get_by_text("Set aside: read from e_postings for e_book")).to_be_visible()
    page.go_back()
    page.get_by_label("Why it is not needed").fill("The old store")
    page.get_by_role("button", name="Discard it").click()
    expect(page.get_by_text("Discarded 1 entry")).to_be_visible()
    page.get_by_role("link", name="Edit entry").click()
    expect(page.locator("#lost")).to_contain_text("amount “7”")
    page.get_by_label("day").fill("1")
    page.get_by_label("cents").fill("700")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Repost 1 record").click()
    expect(page.locator("#light")).to_have_text("Green")
    assert stacks.book(server, "e_other") == [(2, 7)]
