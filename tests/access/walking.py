"""Walking a server's pages by their links, and reading their controls off the HTML as a browser would."""

import re
from collections import Counter, deque
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.error import HTTPError
from urllib.parse import parse_qs, unquote, urlencode, urljoin, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from django.urls import resolve

_FIELDS = ("button", "input", "select", "textarea")
_ADDRESSES = {"hx-post": "POST", "formaction": "POST", "hx-get": "GET", "href": "GET", "data-url": "GET"}
_PAGES_OF_A_ROUTE = 2


@dataclass
class Control:
    tag: str
    attributes: dict
    form: "Control | None"
    leads_to: list  # Of methods and addresses.

    @property
    def is_enabled(self):
        """A form cannot be disabled. It is only as enabled as its fields are."""
        return ("data-needs" if self.tag == "form" else "disabled") not in self.attributes


class _Page(HTMLParser):
    def __init__(self, url):
        super().__init__()
        self.url, self.controls, self.by_id = url, [], {}
        self.form = self.dialog = None

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "link" or attributes.get("type") == "hidden" or "data-close-dialog" in attributes:
            return
        if attributes.get("href", "").startswith("#"):
            return
        own = [(method, attributes[key]) for key, method in _ADDRESSES.items() if key in attributes]
        if tag == "form" and not own:
            own = [(attributes.get("method", "get").upper(), attributes.get("action", ""))]
        own = [(method, urljoin(self.url, address)) for method, address in own]
        control = Control(tag, attributes, self.form, [each for each in own if not urlsplit(each[1]).netloc])
        self.controls.append(control)
        self.by_id[attributes.get("id")] = control
        if self.dialog:  # What opens a dialog leads where its buttons do.
            self.dialog.leads_to += control.leads_to
        if tag in ("form", "dialog"):
            setattr(self, tag, control)

    def handle_endtag(self, tag):
        if tag in ("form", "dialog"):
            setattr(self, tag, None)


def controls_of(url, html):
    page = _Page(url)
    page.feed(html)
    for control in page.controls:
        if control.tag in _FIELDS and not control.leads_to:
            owners = [page.by_id.get(control.attributes.get(key, "")) for key in ("data-open-dialog", "form")]
            owner = next((each for each in (*owners, control.form) if each and each.leads_to), None)
            control.leads_to = owner.leads_to if owner else []
    return [each for each in page.controls if each.tag != "dialog"]


def address_of(url):
    """As tests/access/expected.py writes it."""
    return re.sub("<.*?>", "*", resolve(unquote(urlsplit(url).path)).route)


class Reader:
    def __init__(self, server, name, password):
        self._url, self._cookies = server.url, HTTPCookieProcessor()
        self._opener = build_opener(ProxyHandler({}), self._cookies)
        self.get("/login/")
        assert "Log out" in self.post("/login/?next=/password/", username=name, password=password)

    def get(self, url):
        return self._open(Request(self._url + url))

    def post(self, url, /, **data):
        token = next(cookie.value for cookie in self._cookies.cookiejar if "csrf" in cookie.name)
        status, html = self._open(
            Request(self._url + url, urlencode(data, doseq=True).encode(), {"X-CSRFToken": token})
        )
        assert status == 200, html
        return html

    def _open(self, request):
        try:
            response = self._opener.open(request)
        except HTTPError as refusal:
            response = refusal
        with response:
            is_page = response.headers.get_content_type() == "text/html"
            return response.status, response.read().decode() if is_page else ""

    def walk(self, starts):
        """Each page with its controls: those named, and of every route a few that enabled links lead to."""
        waiting, seen, taken = deque(starts), set(starts), Counter()
        while waiting:
            status, html = self.get(url := waiting.popleft())
            assert status < 500, url
            yield url, (controls := controls_of(url, html))
            links = [to for each in controls if each.is_enabled for way, to in each.leads_to if way == "GET"]
            for link in (each.partition("#")[0] for each in links):
                kind = address_of(link), "field" in parse_qs(urlsplit(link).query)
                if link not in seen and taken[kind] < _PAGES_OF_A_ROUTE:
                    seen.add(link)
                    taken[kind] += 1
                    waiting.append(link)
