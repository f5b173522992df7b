"""What tests in Chromium do on many pages."""

from pathlib import Path

import yaml
from playwright.sync_api import expect

SHOP = Path(__file__).parents[1] / "modeling" / "shop.yaml"


def shop(*copies):
    """The shop's flow, with copies of its transformation under these names."""
    flow = yaml.load(SHOP.read_text(), yaml.BaseLoader)
    flow["transformations"] |= dict.fromkeys(copies, flow["transformations"]["to_orders"])
    return flow


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def write(page, code):
    page.locator(".editor:visible").first.click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(code)


def save(page):
    page.keyboard.press("Control+s")
    wait_until_saved(page)


def wait_until_saved(page):
    """By its role, as the difference to a stale save has a column of that name."""
    expect(page.get_by_role("status").and_(page.get_by_text("Saved", exact=True))).to_be_visible()


def questions(page):
    """Collects the browser's dialogs, and answers each by staying."""
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    return asked


def exported(server, *names):
    return yaml.load(server.ok("export", *names), yaml.BaseLoader)
