"""Times, steps and types of messages in words."""

from collections.abc import ItemsView, Mapping
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html

register = template.Library()

_STEP_TITLES = {"convert": "Cast to source types", "check": "Check against target"}
TYPE_TONES = {"E": "red", "W": "yellow", "I": "info"}
TYPE_WORDS = {"E": "Error", "W": "Warning", "I": "Info"}


@register.filter
def duration(span: timedelta | None) -> str:
    if span is None:
        return ""
    seconds = max(span.total_seconds(), 0)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {rest} s"


@register.filter
def moment(value: datetime) -> str:
    local = timezone.localtime(value)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        local.isoformat(timespec="seconds"),
        timezone.get_current_timezone_name(),
        f"{local:%Y-%m-%d %H:%M:%S}",
    )


@register.filter
def step_title(name: str) -> str:
    return _STEP_TITLES.get(name, name.replace("_", " ").capitalize())


@register.filter
def type_tone(message_type: str) -> str:
    return TYPE_TONES[message_type]


@register.filter
def type_word(message_type: str) -> str:
    return TYPE_WORDS[message_type]


@register.filter
def file_name(path: str) -> str:
    return PurePath(path).name


@register.filter
def pairs(mapping: Mapping[str, Any]) -> ItemsView[str, Any]:
    """For keys that users name: `mapping.items` would find a field called "items"."""
    return mapping.items()
