from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from etlapp.access import audit
from etlapp.address import public_url
from etlapp.automation import alerts
from etlapp.loads.models import Alert, Channel
from etlapp.ui.live import live_page
from monitor.forms.alerts import ChannelForm

ALERTS_A_PAGE = 25


def channel_list(request: HttpRequest) -> HttpResponse:
    outbox = Alert.objects.select_related("channel").order_by("-pk")
    context = {
        "channels": Channel.objects.prefetch_related("subjects"),
        "page": Paginator(outbox, ALERTS_A_PAGE).get_page(request.GET.get("page")),
        "address": public_url(),
    }
    return live_page(request, "monitor/alerts/list.html", context)


@sensitive_post_parameters("url")
def channel_form(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk) if pk else None
    form = ChannelForm(request.POST if request.method == "POST" else None, channel)
    if not form.is_valid():
        return render(request, "monitor/alerts/form.html", {"form": form, "channel": channel})
    with transaction.atomic():
        saved = form.save()
        done = f"Changed {', '.join(form.changed_data) or 'nothing'}" if channel else "Created"
        subjects = ", ".join(each.name for each in saved.subjects.all()) or "all loads and chains"
        _record(request, saved, f"{done}: {saved.service}; {', '.join(saved.events)}; for {subjects}")
        if "url" in form.changed_data:
            saved.alerts.filter(due_at__isnull=False).exclude(error="").update(due_at=timezone.now())
    messages.success(request, f'Saved "{saved.name}". Press Test to see that alerts arrive.')
    return redirect("monitor:alerts")


@require_POST
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    alerts.post_test(get_object_or_404(Channel, pk=pk), request.user.get_username())
    return redirect("monitor:alerts")


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    with transaction.atomic():
        _record(request, channel, "Deleted")
        channel.delete()
    messages.success(request, f'Deleted "{channel.name}".')
    return redirect("monitor:alerts")


def _record(request: HttpRequest, channel: Channel, detail: str) -> None:
    audit.record(audit.Action.SETTING, request.user.get_username(), f'Alert channel "{channel.name}"', detail)
