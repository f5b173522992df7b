from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.db.models import Q, QuerySet

from etlapp.access.models import AuditEvent
from etlapp.access.roles import PURPOSES, Role


class RolesField(forms.TypedMultipleChoiceField):
    def __init__(self) -> None:
        super().__init__(
            choices=Role.choices,
            coerce=Role,
            initial=[Role.VIEWER],
            error_messages={"required": "Tick at least one role. To shut a user out, deactivate the user."},
        )

    purposes = PURPOSES.items()


class RolesForm(forms.Form):
    roles = RolesField()


class NewUserForm(UserCreationForm):
    roles = RolesField()


class AuditFilter(forms.Form):
    q = forms.CharField(label="Subject or detail", required=False, widget=forms.SearchInput)
    action = forms.ChoiceField(choices=[("", "All"), *AuditEvent.Action.choices], required=False)
    user = forms.ChoiceField(required=False)
    way = forms.ChoiceField(label="Through", choices=[("", "All"), *AuditEvent.Way.choices], required=False)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        names = AuditEvent.objects.order_by("user").values_list("user", flat=True).distinct()
        self.fields["user"].choices = [("", "All"), *((name, name) for name in names)]  # type: ignore[attr-defined]

    def events(self) -> QuerySet[AuditEvent]:
        if not self.is_valid():
            return AuditEvent.objects.none()
        lookups = {"since": "at__date__gte", "until": "at__date__lte"}
        wanted = {lookups.get(name, name): value for name, value in self.cleaned_data.items() if value}
        text = wanted.pop("q", "")
        return AuditEvent.objects.filter(Q(subject__icontains=text) | Q(detail__icontains=text), **wanted)
