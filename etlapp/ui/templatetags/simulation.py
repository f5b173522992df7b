"""Packages as HTML. Thousands of cells would take a template too long."""

import re
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from etlapp.modeling.models.routines import RoutineCode
from etlapp.ui.links import page_of, with_query
from etlcore.definitions.flow import Reference
from etlcore.routines.places import title

register = template.Library()

_CHANGES = {"added": ("green", "Added"), "removed": ("red", "Removed"), "changed": ("info", "Changed")}
_FIELD_ROUTINE = re.compile(r"(transformations/[^/]+/(?:rules|rule_groups/[^/]+))/(.+?)(?:/routine)?")


@register.filter
def grouped(number: str) -> str:
    return re.sub(r"^(-?)(\d{4,18})(?=\.|$)", lambda found: f"{found[1]}{int(found[2]):,}", number)


@register.simple_tag
def package_rows(table: dict[str, Any]) -> str:
    numbers = set(table["numbers"])
    return format_html_join("\n", "{}", ((_row(row, table["columns"], numbers),) for row in table["rows"]))


@register.simple_tag
def code_place(message: dict[str, Any]) -> dict[str, str]:
    """What a message's routine is called, and the page that edits it."""
    path = _keys_of(message["routine"])
    match path:
        case ["transformations", name, "rules", field, *_]:
            url = with_query(reverse("routines:routine", args=[name, "rule"]), field=field)
        case ["transformations", name, "rule_groups", group, field, *_]:
            url = with_query(reverse("routines:routine", args=[name, "rule"]), group=group, field=field)
        case ["transformations", name, kind, *_] if kind in RoutineCode.Kind.values:
            url = reverse("routines:routine", args=[name, kind])
        case [kind, name, *_]:
            url = page_of(Reference(kind, name))
        case _:
            return {}
    return {
        "url": url,
        "title": title(path) + (f", line {message['code_line']}" if message["code_line"] else ""),
    }


def _keys_of(path: str) -> list[str]:
    """A field's name may hold slashes itself, as SAP's /BIC/ fields do."""
    if rule := _FIELD_ROUTINE.fullmatch(path):
        return [*rule[1].split("/"), rule[2]]
    return path.split("/")


def _row(row: dict[str, Any], columns: list[str], numbers: set[str]) -> str:
    place = f"{row['package']} · {row['record'] or 'new'}" if "package" in row else row["record"] or ""
    mark = format_html('<span class="tag {}">{}</span>', *_CHANGES[row["change"]]) if row["change"] else ""
    cells = format_html_join("", "{}", ((_cell(row, name, name in numbers),) for name in columns))
    return format_html(
        '<tr class="{}"><th scope="row" class="number">{}</th><td>{}</td>{}</tr>',
        row["change"],
        place,
        mark,
        cells,
    )


def _cell(row: dict[str, Any], name: str, is_number: bool) -> str:
    text, kind = row["values"].get(name, ""), "number" if is_number else ""
    if name not in row["before"]:
        return format_html('<td class="{}">{}</td>', kind, grouped(text) if is_number else text)
    old = row["before"][name]
    before = format_html("<del>{}</del> ", value_html(old, is_number)) if old else ""
    return format_html(
        '<td class="{} differs">{}<ins>{}</ins></td>', kind, before, value_html(text, is_number)
    )


def value_html(text: str, is_number: bool) -> str:
    return (
        format_html("{}", grouped(text) if is_number else text) if text else format_html("<i>{}</i>", "empty")
    )
