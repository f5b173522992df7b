from playwright.sync_api import expect

from tests.databases.other import Other
from tests.databases.shop import TRIGGER, flow, orders


def test_a_connection_is_tested_saved_and_deleted(page, server, mariadb):
    url = mariadb.new_database()
    with Other(url) as other:
        other("CREATE USER clerk IDENTIFIED BY 'p@ss/%41'")
        other("GRANT SELECT ON * TO clerk")
    page.goto("/connections/")
    page.get_by_role("link", name="New connection").click()
    page.get_by_label("Name").fill("shop")
    page.get_by_label("URL", exact=True).fill(url.replace("root@", "clerk@"))
    page.get_by_role("button", name="Test").click()
    expect(page.locator("#answer")).to_contain_text("The login was refused")
    page.get_by_label("Password", exact=True).fill("p@ss/%41")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text('Saved connection "shop"')).to_be_visible()
    page.get_by_role("button", name="Test").click()
    expect(page.locator("#answer")).to_contain_text("Connected to MariaDB")
    assert "p@ss" not in page.content()
    page.get_by_label("More actions").click()
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("You have no connection yet")).to_be_visible()


def test_triggers_and_the_pointer_are_looked_after_on_the_loads_page(page, server):
    with Other(f"sqlite:///{server.folder / 'shop.db'}") as other:
        orders(other, (1, 10))
        server.apply(flow(other.url, TRIGGER, history="append"))
        page.goto("/loads/history/")
        page.get_by_role("button", name="Install").click()
        expect(page.locator("#triggers")).to_contain_text("The triggers work")
        page.get_by_role("button", name="Init without data").click()
        page.get_by_role("button", name="Set the pointer").click()
        expect(page.get_by_text("This init reads no data").first).to_be_attached()
        server.wait_for(1)
        other.insert("orders", (2, 20))
    server.run("history")
    page.goto("/loads/history/")
    page.get_by_role("link", name="Repeat last delta").click()
    expect(page.get_by_text("Request 2 (history into history) is read again")).to_be_visible()
    page.get_by_role("button", name="Delete and repeat").click()
    page.wait_for_url("**/monitor/3/")
    server.wait_for(3)
    assert server.query("SELECT id FROM history") == [("2",)]
    page.goto("/loads/history/")
    expect(page.locator("#pointer")).to_contain_text("Delta, deleted")
    expect(page.locator("#triggers")).to_contain_text("The triggers work")
    page.locator("#triggers").get_by_role("button", name="Remove", exact=True).click()
    page.get_by_role("button", name="Remove triggers").click()
    page.locator("#triggers").get_by_role("link", name="history").click()
    page.get_by_role("button", name="Delete and reset").click()
    expect(page.locator("#pointer")).to_contain_text("The next request is an init")
