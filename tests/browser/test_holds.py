"""A held request in Chromium: its reason, and the remedy."""

from playwright.sync_api import expect

from tests.support import layers


def test_the_reason_comes_before_a_harmless_error_and_one_step_settles_it(page, server):
    server.apply(layers.flow(store={"type": "append"}, inbound={"on_error": "continue"}))
    (server.folder / "in").mkdir()
    server.write("in/day.csv", layers.csv((1, "EU", 10)))
    server.run("inbound")
    server.write("in/day.csv", layers.csv((2, "EU", 20), (3, "US", "<b>bad")))
    number = server.run("inbound")["request"]

    page.goto("/monitor/")
    expect(page.locator(".clamp").first).to_contain_text("A file has changed")
    expect(page.locator("main")).not_to_contain_text("<b>bad")
    page.goto(f"/monitor/{number}/")
    expect(page.locator("#reasons > li")).to_have_count(1)
    expect(page.locator("#outcome")).to_contain_text("day.csv")
    expect(page.locator("#outcome")).not_to_contain_text("<b>bad")
    expect(page.locator("#totals")).to_contain_text("0 lookup misses")
    expect(page.locator("#forecast")).to_contain_text("20")

    page.locator("#remedies form", has_text="repeats").get_by_role("button").dblclick()
    expect(page.locator("#light")).to_have_text("Green")
    expect(page.locator("#remedies")).to_have_count(0)
    assert [made["action"] for made in server.show(number)["decisions"]] == ["remedy"]
    assert layers.sales(server) == {"1": "10", "2": "20"}


def test_a_remedy_shows_what_it_deletes_and_is_no_button_while_it_cannot_be_taken(page, server):
    content = layers.flow("r_", store={"type": "append"})
    content["sources"]["r_file"]["path"] = "day*.csv"
    server.apply(content)
    for day in (1, 2):
        later = server.write(f"day{day}.csv", layers.csv((day, "EU", 10)))
        last = server.run("r_inbound")["request"]
    server.write("day1.csv", layers.csv((1, "EU", 11)))
    archived = later.rename(server.folder / "archived")
    number = server.run("r_inbound")["request"]
    page.goto(f"/monitor/{number}/")
    button = page.get_by_role("button", name="The file was corrected")
    expect(page.locator("#remedies")).to_contain_text(f"day2.csv of request {last} is gone")
    expect(button).to_have_count(0)

    archived.rename(later)
    page.reload()
    button.click()
    expect(page.locator("#casualties tbody tr")).to_contain_text(["day1.csv", "day2.csv"])
    page.locator("[name=confirmed]").evaluate(f"field => field.value = {last}")  # As on an earlier list.
    page.get_by_role("button", name="Delete 2 requests").click()
    expect(page.locator("main")).to_contain_text("Nothing was deleted")
    assert layers.sales(server, "r_sales") == {"1": "10", "2": "10"}
    page.get_by_role("button", name="Delete 2 requests").click()
    expect(page.locator("#light")).to_have_text("Green")
    expect(page.locator("#last-decision")).to_contain_text("The file was corrected")
    assert layers.sales(server, "r_sales") == {"1": "11", "2": "10"}
