import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.automation.shop import BAD, GOOD, flow, step
from tests.support import orders
from tests.support.programs import wait_until


def sql(installation, statement):
    with closing(sqlite3.connect(installation.home / "loadlight.sqlite3", timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def test_a_run_survives_a_kill_and_only_a_server_fires_schedules(installation):
    content = flow(installation, {"a": "a", "b": step("b", on_green="a")}, "abc", c={"schedule": "@yearly"})
    content["transformations"]["to_a"]["start_routine"] = orders.gated(installation.folder / "gate")
    installation.apply(content)
    sql(installation, "UPDATE loadlight_modeling_version SET activated_at = datetime('now', '-2 years')")
    loaded = "SELECT load_name, state FROM loadlight_loads_loadrequest WHERE load_id NOTNULL ORDER BY 1"
    with installation.started("run", "nightly") as (process, _):
        wait_until((installation.folder / "gate.reached").exists, "the first step")
        process.kill()
    (installation.folder / "gate").touch()
    assert sql(installation, loaded) == [("a", "running")]
    with installation.serving():
        wait_until(lambda: sql(installation, loaded) == [(name, "published") for name in "abc"], "all three")


def test_a_chain_is_built_run_decided_and_resumed_in_the_browser(server, page, receiver):
    server.apply(flow(server, loads="ab", a={"on_error": "review"}))
    server.write("a.csv", BAD)
    server.write("b.csv", BAD)
    page.goto("/alerts/channels/new/")
    page.fill("[name=name]", "Team")
    page.fill("[name=url]", receiver.url)
    page.get_by_role("button", name="Save channel").click()
    page.goto("/chains/-/new/")
    page.fill("[name=name]", "nightly")
    for load in "ab":
        page.get_by_role("button", name="Add step").click()
        page.locator(".steps .action").last.select_option(load)
    page.locator(".steps .name").first.fill("orders")
    expect(page.locator(".graph-node b")).to_have_text(["orders", "b"])
    page.get_by_role("button", name="Activate").click()
    page.get_by_role("button", name="Start chain").click()
    expect(page.locator(".graph-node.neutral")).to_contain_text("Pending")
    page.locator(".graph-node.yellow").click()
    page.click("#set-green")
    page.fill("#green-dialog [name=reason]", "Checked")
    page.click("#green-dialog .primary")
    page.get_by_role("link", name="run 1 of nightly").click()
    expect(page.locator(".graph-node.red")).to_contain_text("b")
    server.write("b.csv", GOOD)
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#light")).to_have_text("Green")
    expect(page.locator(".graph-node.green")).to_have_count(2)
    wait_until(lambda: len(receiver.received) == 2, "the alerts")
    assert [got["type"] for got in receiver.received] == ["warning", "failure"]
    assert f"\n{server.url}/monitor/" in receiver.received[0]["message"]
