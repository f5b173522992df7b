"""Rows of a source, as the checker and the preview show them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django import template
from django.utils.html import format_html_join

register = template.Library()


@register.simple_tag
def cells(values: Sequence[str], fields: Sequence[Mapping[str, Any]], faults: Sequence[str] = ()) -> str:
    """A loop in the template would take seconds for the cells of a wide source."""
    styles = (
        ("number" if field["is_number"] else "text") + " faulty" * (field["name"] in faults)
        for field in fields
    )
    return format_html_join("", '<td class="{}">{}</td>', zip(styles, values, strict=True))


@register.filter
def any_has(rows: Iterable[Mapping[str, Any]], key: str) -> bool:
    return any(row[key] for row in rows)


@register.filter
def causes(faults: Mapping[str, str]) -> str:
    return " ".join(faults.values())
