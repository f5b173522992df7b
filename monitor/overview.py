"""The queries behind lists of requests."""

import re
from collections import Counter
from datetime import date, datetime, time
from typing import Any

from django import forms
from django.db.models import Case, Count, F, OuterRef, Q, QuerySet, Subquery, TextField, When
from django.utils import timezone

from etlapp.loads.models import Light, LoadMessage, LoadRequest, MessageCount, State

PAGE_SIZE = 50

_KIND = re.compile(r"(.+?)(?:\s+([0-9]{1,3}))?")


class DayField(forms.DateField):
    widget = forms.DateInput(attrs={"type": "date"})

    def validate(self, value: date | None) -> None:
        if value and not 1900 <= value.year < 9999:
            raise forms.ValidationError("Enter a date from 1900 to 9998.")


class RequestFilter(forms.Form):
    light = forms.ChoiceField(choices=Light, required=False, widget=forms.HiddenInput)
    load = forms.CharField(required=False, widget=forms.Select(attrs={"data-submit-on-change": ""}))
    since = DayField(label="From", required=False)
    until = DayField(label="To", required=False)
    message = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.SearchInput(attrs={"placeholder": "Text, or id and number as ZZZ 001"}),
    )

    def requests_of_any_light(self) -> QuerySet[LoadRequest]:
        if not self.is_valid():
            return LoadRequest.objects.none()
        chosen, requests = self.cleaned_data, LoadRequest.objects.all()
        if chosen["load"]:
            requests = requests.filter(load__kind="loads", load__name=chosen["load"])
        if chosen["since"]:
            requests = requests.filter(started_at__gte=_local(chosen["since"], time.min))
        if chosen["until"]:
            requests = requests.filter(started_at__lte=_local(chosen["until"], time.max))
        if chosen["message"]:
            requests = requests.filter(_having_message(chosen["message"]))
        return requests


def _local(day: date, clock: time) -> datetime:
    return datetime.combine(day, clock, timezone.get_current_timezone())


def _having_message(wanted: str) -> Q:
    """A known message id is found by index. Anything else is looked for in the texts."""
    if match := _KIND.fullmatch(wanted):
        counts = MessageCount.objects.filter(message_id=match[1])
        if counts.exists():
            counts = counts.filter(number=match[2]) if match[2] else counts
            return Q(pk__in=counts.values("request"))
    return Q(pk__in=LoadMessage.objects.filter(text__icontains=wanted).values("request"))


def count_by_light(requests: QuerySet[LoadRequest]) -> Counter[Light]:
    counts: Counter[Light] = Counter()
    for state, count in requests.values_list("state").annotate(Count("pk")):
        counts[State(state).light] += count
    return counts


def listed(requests: QuerySet[LoadRequest]) -> QuerySet[Any]:
    """Newest first, each with a `remark`: its first error or, if it is held, its first warning."""
    warnings = LoadMessage.objects.filter(request=OuterRef("pk"), type="W").order_by("pk")
    remark = Case(
        When(state=State.HELD, first_error="", then=Subquery(warnings.values("text")[:1])),
        default=F("first_error"),
        output_field=TextField(),
    )
    return requests.prefetch_related("target").annotate(remark=remark).order_by("-pk")
