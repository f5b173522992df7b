from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from etlapp.address import public_url
from etlapp.encryption import encrypt
from etlapp.loads.automation import alerts, receivers
from etlapp.loads.models import Alert, AlertEvent, Channel
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import RUNNABLE_KINDS
from etlcore.errors import LoadlightError
from monitor.views.live import live_page

ALERTS_A_PAGE = 25
EVENTS = {
    AlertEvent.RED: "A request or a chain's step turns red",
    AlertEvent.YELLOW: "A yellow request needs a decision",
    AlertEvent.MISSED: "A schedule is missed",
}


class ChannelForm(forms.ModelForm):
    url = forms.CharField(
        label="Apprise URL",
        max_length=4000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted and never shown again.",
    )
    events = forms.MultipleChoiceField(
        label="Send an alert when",
        choices=list(EVENTS.items()),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Tick at least one."},
    )
    subjects = forms.ModelMultipleChoiceField(
        Definition.objects.none(),
        label="Only for these loads and chains",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    class Meta:
        model = Channel
        fields = ["name", "events", "subjects"]

    def __init__(self, data: Any, channel: Channel | None) -> None:
        super().__init__(data, instance=channel, initial=None if channel else {"events": list(EVENTS)})
        # A deleted load stays on offer: dropping the only one would widen the channel to all.
        offered = Q(kind__in=RUNNABLE_KINDS, active__isnull=False) | Q(
            pk__in=channel.subjects.all() if channel else []
        )
        self.fields["subjects"].queryset = Definition.objects.filter(offered)  # type: ignore[attr-defined]
        if channel:
            self.fields["url"].required = False
            self.fields["url"].help_text = f"Leave it empty to keep the stored one ({channel.service})."

    def clean_url(self) -> None:
        if url := self.cleaned_data["url"]:
            try:
                self.instance.service, self.instance.encrypted_url = receivers.service_of(url), encrypt(url)
            except LoadlightError as error:
                raise forms.ValidationError(str(error)) from None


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
    channel.delete()
    messages.success(request, f'Deleted "{channel.name}".')
    return redirect("monitor:alerts")
