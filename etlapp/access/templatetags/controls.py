"""Switching off a page's links, forms and buttons that lead where its reader may not go.

The role comes from the route that a control leads to. The routes refuse all the same.
"""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from django import template
from django.forms import BoundField
from django.template.base import FilterExpression, NodeList, Parser, Token
from django.urls import resolve, reverse
from django.utils.html import format_html

from etlapp.access.rights import DEVELOPER, Needed, needed_for
from etlapp.access.roles import in_words, roles_of, with_included

register = template.Library()


@dataclass(frozen=True)
class Off:
    """Prints as the attributes that switch a button or a field off, or as nothing."""

    role: str  # In words, that which the reader lacks.

    def __bool__(self) -> bool:
        return bool(self.role)

    def __str__(self) -> str:
        return format_html('{} title="{}" disabled', self.mark, self.hint) if self else ""

    @property
    def mark(self) -> str:
        """For a form or a link, which cannot be disabled."""
        return format_html(' data-needs="{}"', self.role) if self else ""

    @property
    def hint(self) -> str:
        return f"Needs the role {self.role}"


@register.simple_tag(takes_context=True)
def href(context: template.Context, route: str, /, *arguments: Any, **query: Any) -> str:
    """`<a {% href 'monitor:row' store.name %}>` has no address for a reader who may not open it.

    `route` is a route's name or an address. Named arguments make the query.
    """
    url = _address(route, arguments) + (f"?{urlencode(query)}" if query else "")
    if role := _lacking_for(context, url, "GET"):
        return format_html('data-needs="{}"', role)
    return format_html('href="{}"', url)


@register.tag
def control(parser: Parser, token: Token) -> template.Node:
    """`{% control 'monitor:repost' load.name %}…{% endcontrol %}` surrounds what posts to that route.

    Inside, `action` is its address and `off` is an Off. With no route, it is the page's own.
    With `get` as its last word, it surrounds what only reads the route.
    """
    words, method = token.split_contents()[1:], "POST"
    if words[-1:] == ["get"]:
        words, method = words[:-1], "GET"
    nodelist = parser.parse(("endcontrol",))
    parser.delete_first_token()
    return _Control([parser.compile_filter(word) for word in words], method, nodelist)


@dataclass(eq=False, repr=False)
class _Control(template.Node):
    route: list[FilterExpression]
    method: str
    nodelist: NodeList

    def render(self, context: template.Context) -> str:
        route = [each.resolve(context) for each in self.route]
        url = _address(route[0], route[1:]) if route else context["request"].get_full_path()
        with context.push(action=url, off=Off(_lacking_for(context, url, self.method))):
            return self.nodelist.render(context)


@register.simple_tag(takes_context=True)
def widget(context: template.Context, field: BoundField) -> BoundField:
    """A form's field, off if the `control` around it is. Code is read-only for all but developers."""
    attributes = field.field.widget.attrs
    if (off := context.get("off")) and not field.is_hidden:
        attributes.update({"data-needs": off.role, "title": off.hint, "disabled": True})
    elif attributes.get("data-editor") in ("python", "sql") and _lacking(context, DEVELOPER):
        attributes["readonly"] = True
    return field


def _address(route: str, arguments: Any) -> str:
    return route if route.startswith("/") else reverse(route, args=arguments)


def _lacking_for(context: template.Context, url: str, method: str) -> str:
    return _lacking(context, needed_for(resolve(unquote(urlsplit(url).path)), method))


def _lacking(context: template.Context, needed: Needed | None) -> str:
    """Nothing is off before the login, as every link then leads to it."""
    request: Any = getattr(context, "request", None)  # An inclusion tag's context has no such key.
    if not (needed and hasattr(request, "user") and request.user.is_authenticated):
        return ""
    if not hasattr(request, "roles_for_controls"):
        request.roles_for_controls = with_included(roles_of(request.user))
    return in_words(needed) if request.roles_for_controls.isdisjoint(needed) else ""
