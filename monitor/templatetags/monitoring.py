import re

from django import template
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.repairs import starting, wording
from etlapp.loads.requests.deleting.outbound import note_after_deletion
from etlapp.loads.requests.finding.lights import shown_light
from etlapp.loads.requests.pointers.routes import Route
from etlapp.ui.templatetags.words import duration
from monitor.requests.timeline import Bar

register = template.Library()
register.filter("shown_light", shown_light)
register.filter("note_after_deletion", note_after_deletion)
register.filter("described", wording.described)
register.filter("repair_outcome", wording.outcome_of)
register.filter("is_current", starting.is_current)
register.filter("started_from", starting.started_from)


@register.filter
def repair_noun(run: LoadRequest) -> str:
    return wording.NOUNS[run.shown_mode]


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


@register.simple_tag
def waiting_in_stack(run: LoadRequest) -> int:
    """Of a repost, what is left in the whole stack."""
    if not run.rejected or run.is_open or not (run.load and run.load.active_id):
        return 0
    chosen = Route.of(run).filter("request__") if run.mode == "repost" else {"request": run.pk}
    return StackEntry.objects.waiting().filter(**chosen).count()


@register.filter
def changed_rows(examples: list[dict[str, dict[str, str] | None]]) -> list[dict[str, object]]:
    """Each cell as its field, its earlier value if that changes, and its value."""
    rows: list[dict[str, object]] = []
    for each in examples:
        before, after = each["before"] or {}, each["after"] or {}
        cells = [
            {"name": name, "text": text, "was": before[name] if before.get(name, text) != text else None}
            for name, text in (after or before).items()
        ]
        rows.append(
            {"fate": "Changed" if before and after else "New" if after else "Deleted", "cells": cells}
        )
    return rows


@register.filter
def with_request_links(text: str) -> str:
    def linked(part: str) -> str:
        return format_html('<a href="{}">{}</a>', reverse("monitor:request", args=[part.split()[1]]), part)

    parts = re.split(r"\b([Rr]equest [0-9]+)\b", text)
    return format_html_join("", "{}", ([linked(part) if n % 2 else part] for n, part in enumerate(parts)))
