"""The pages of a simulation and of a verification, for a load into a table."""

import pytest
from playwright.sync_api import expect

from tests.destinations.dock import sql
from tests.support.browsing import press
from tests.support.layers import FIELDS, RULES, csv


@pytest.fixture(scope="module", autouse=True)
def mart(server):
    url = f"sqlite:///{server.folder}/mart.db"
    table = {"type": "sql", "connection": "mart", "fields": FIELDS}
    server.apply(
        {
            "connections": {"mart": {"url": url}},
            "sources": {"file": {"type": "file", "path": "sales.csv", "fields": FIELDS}},
            "destinations": {
                "sales": table | {"table": "sales", "key": ["id"]},
                "log": table | {"table": "log"},
            },
            "transformations": {
                name: {"source": "file", "target": name, "rules": RULES} for name in ("sales", "log")
            },
            "loads": {
                "sales": {"transformation": "sales", "mode": "snapshot", "on_error": "continue"},
                "log": {"transformation": "log"},
            },
        }
    )
    server.write("sales.csv", csv(*((number, "EU", number) for number in range(1, 7))))
    server.run("sales")
    return url


def simulate(page):
    page.goto("/loads/sales/simulation/")
    press(page, "Simulate")


def test_a_simulation_lists_deleted_keys_and_held_back_records(page, server):
    server.write("sales.csv", csv(*((number, "EU", number) for number in (1, 3, 4, 6))))
    simulate(page)
    expect(page.locator("#deletions h2")).to_have_text("2 keys would be deleted from sales")
    expect(page.locator("#deletions td")).to_have_text(["2", "5"])

    server.write("sales.csv", csv((1, "EU", "x"), (2, "EU", 2), (1, "EU", 5)))
    simulate(page)
    expect(page.locator("#held-back td")).to_have_text(["1", "1", "3", "4"])
    expect(page.locator("#deletions")).to_have_count(0)


def test_a_table_is_verified_if_it_has_a_key(page, server, mart):
    server.write("sales.csv", csv(*((number, "EU", number) for number in range(1, 7))))
    server.run("sales")
    page.goto("/loads/sales/")
    press(page, "Verify")
    expect(page.locator("#verification")).to_contain_text("No difference")
    sql(mart, "DELETE FROM sales WHERE id = 2", "UPDATE sales SET amount = '3.50' WHERE id = 3")
    press(page, "Verify")
    expect(page.locator("#verification")).to_contain_text("2 keys differ")
    expect(page.locator("#verification td.strong").last).to_have_text("0.50")

    page.goto("/loads/log/")
    expect(page.locator("#verification")).to_contain_text("its destination log has no key")
    expect(page.locator("#verification button")).to_have_count(0)
