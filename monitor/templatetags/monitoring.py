from django import template
from django.utils.html import format_html

from etlapp.loads.models import LoadRequest, StackEntry
from etlapp.loads.requests.deleting.outbound import note_after_deletion
from etlapp.loads.requests.finding.lights import shown_light
from etlapp.loads.requests.pointers.routes import Route
from etlapp.ui.templatetags.words import duration
from monitor.requests.timeline import Bar

register = template.Library()
register.filter("shown_light", shown_light)
register.filter("note_after_deletion", note_after_deletion)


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
