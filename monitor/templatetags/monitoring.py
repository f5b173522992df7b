from collections.abc import ItemsView, Mapping
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html

from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.requests.deleting.outbound import note_after_deletion
from etlapp.loads.requests.pointers.routes import Route
from monitor.lights import shown_light
from monitor.timeline import Bar

register = template.Library()
register.filter("shown_light", shown_light)
register.filter("note_after_deletion", note_after_deletion)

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
def bar_place(bar: Bar) -> str:
    return format_html('x="{}" width="{}"', f"{bar.x:.1f}", f"{bar.width:.1f}")


@register.filter
def bar_title(bar: Bar) -> str:
    if bar.count > 1:
        return (
            f"{bar.count:,} packages from {bar.first:,} to {bar.last:,}: {bar.tone}, {duration(bar.duration)}"
        )
    return (
        f"Package {bar.first:,}: {bar.tone}, {duration(bar.duration)}"
        if bar.first
        else duration(bar.duration)
    )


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


@register.simple_tag
def waiting_in_stack(run: LoadRequest) -> int:
    """Of a repost, what is left in the whole stack."""
    if not run.rejected or run.is_open or not (run.load and run.load.active_id):
        return 0
    chosen = Route.of(run).filter("request__") if run.mode == "repost" else {"request": run.pk}
    return StackEntry.objects.waiting().filter(**chosen).count()
