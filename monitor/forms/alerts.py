from typing import Any

from django import forms
from django.db.models import Q

from etlapp.automation import receivers
from etlapp.encryption import encrypt
from etlapp.loads.models import AlertEvent, Channel
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import RUNNABLE_KINDS
from etlcore.errors import LoadlightError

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
