"""Each link of the manual leads to a page and a heading that exist, and each page is linked."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links():
    for page in PAGES:
        for child in (child for token in tokens(page) for child in token.children or ()):
            address = child.attrs.get("href") or child.attrs.get("src")
            if address and "://" not in address:
                path, _, anchor = address.partition("#")
                yield page, (page.parent / path).resolve() if path else page, anchor


def test_each_link_leads_to_a_file_and_a_heading():
    known = {page: anchors(page) for page in PAGES}
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links()
        if not target.exists() or (anchor and anchor not in known[target])
    ]
    assert not broken


def test_another_page_links_to_each_page():
    linked = {target for page, target, _ in links() if target != page}
    assert [page.name for page in PAGES[1:] if page not in linked] == []
