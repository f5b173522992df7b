"""Switching off a page's links, forms and buttons that lead where its reader may not go.

It reads Loadlight's own markup, in which users' text is escaped. The routes refuse all the same.
"""

import re
from functools import cache
from html import unescape
from urllib.parse import unquote, urljoin, urlsplit

from django.urls import Resolver404, resolve

from etlapp.access.rights import needed_for
from etlapp.access.roles import Role, in_words

_TAG = re.compile(
    r"""<(/?)(a|button|dialog|div|form|input|section|select|span|textarea)\b((?:"[^"]*"|'[^']*'|[^'">])*)>"""
)
_ATTRIBUTE = re.compile(r"""([\w-]+)(?:="([^"]*)"|='([^']*)')?""")
_ADDRESS = re.compile(r'\s(?:href|hx-get|hx-post|hx-trigger)="[^"]*"')
_FIELDS = ("button", "input", "select", "textarea")

Attributes = dict[str, str]


class Controls:
    def __init__(self, url: str, held: frozenset[Role]) -> None:
        self._url, self._held = url, held
        self._lacking = cache(self._role_lacking)
        self._form = ""  # The role that the reader lacks for the form that is open.
        self._closed: dict[str, str] = {}  # The same for forms and dialogs, by their ids.

    def restricted(self, html: str) -> str:
        self._find_closed(html)
        return _TAG.sub(self._rewritten, html)

    def _find_closed(self, html: str) -> None:
        """A button may stand before the form or the dialog that it belongs to."""
        dialog = ""
        for closes, name, text in _TAG.findall(html):
            if name == "dialog":
                dialog = "" if closes else _attributes(text).get("id", "")
            elif name in ("form", "button") and (role := self._for_own_address(name, _attributes(text))):
                self._closed |= dict.fromkeys(filter(None, [dialog, _attributes(text).get("id")]), role)

    def _rewritten(self, tag: re.Match[str]) -> str:
        closes, name, text = tag.groups()
        attributes = _attributes(text)
        role = None if closes else self._for_own_address(name, attributes)
        if name == "form":
            self._form = role or ""
        elif role is None and name in _FIELDS and not closes:
            role = self._for_field(attributes)
        if role:
            state = " disabled" if name in _FIELDS else ""
            hint = f' title="Needs the role {role}"' if name in _FIELDS else ""
            return f'<{name} data-needs="{role}"{hint}{state}{_ADDRESS.sub("", text)}>'
        if attributes.get("data-editor") in ("python", "sql") and Role.DEVELOPER not in self._held:
            return f"<{name} readonly{text}>"
        return tag[0]

    def _for_own_address(self, name: str, attributes: Attributes) -> str | None:
        """None for an element that has no address."""
        if "data-saves-to" in attributes:  # A link to a page that is of no use unless it can be saved.
            return self._lacking(attributes["data-saves-to"], "POST")
        for key, method in (("hx-post", "POST"), ("formaction", "POST"), ("hx-get", "GET"), ("href", "GET")):
            if key in attributes:
                return self._lacking(attributes[key], method)
        if name == "form":
            return self._lacking(attributes.get("action", ""), attributes.get("method", "get").upper())
        return None

    def _for_field(self, attributes: Attributes) -> str:
        if attributes.get("type") == "hidden" or "data-close-dialog" in attributes:
            return ""
        if "form" in attributes:
            return self._closed.get(attributes["form"], "")
        return self._closed.get(attributes.get("data-open-dialog", ""), self._form)

    def _role_lacking(self, address: str, method: str) -> str:
        try:
            url = urlsplit(urljoin(self._url, address))
            needed = None if url.netloc else needed_for(resolve(unquote(url.path)), method)
        except (Resolver404, ValueError):
            return ""
        return in_words(needed) if needed and self._held.isdisjoint(needed) else ""


def _attributes(text: str) -> Attributes:
    return {name: unescape(double or single) for name, double, single in _ATTRIBUTE.findall(text)}
