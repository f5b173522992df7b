"""The queries behind lists of requests."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from django import forms
from django.db.models import Case, Count, F, OuterRef, QuerySet, Subquery, TextField, When
from django.utils import timezone

from etlapp.loads.models import Light, LoadMessage, LoadRequest, MessageCount, State
from etlapp.loads.requests.finding.lights import STATES_BY_LIGHT
from etlapp.modeling.models import Definition

PAGE_SIZE = 30

_KIND = re.compile(r"(.+?)(?:\s+([0-9]{1,3}))?")


class DayField(forms.DateField):
    widget = forms.DateInput(attrs={"type": "date"})

    def validate(self, value: date | None) -> None:
        if value and not 1900 <= value.year < 9999:
            raise forms.ValidationError("Enter a date from 1900 to 9998.")


class RequestFilter(forms.Form):
    light = forms.ChoiceField(choices=Light, required=False, widget=forms.HiddenInput)
    load = forms.CharField(required=False)
    since = DayField(label="From", required=False)
    until = DayField(label="To", required=False)
    message = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.SearchInput(attrs={"placeholder": "Text, or id and number as ZZZ 001"}),
    )

    def states_of(self, light: str) -> list[State]:
        return Light(light).states

    def found(self) -> "Found":
        if not self.is_valid():
            return Found(Counter(), [])
        chosen, requests = self.cleaned_data, LoadRequest.objects.order_by("-pk")
        if chosen["load"]:
            load = Definition.objects.filter(kind="loads", name=chosen["load"]).values("pk")[:1]
            requests = requests.filter(load=Subquery(load))
        if chosen["since"]:
            requests = requests.filter(started_at__gte=local_time(chosen["since"], time.min))
        if chosen["until"]:
            requests = requests.filter(started_at__lte=local_time(chosen["until"], time.max))
        states = self.states_of(chosen["light"]) if chosen["light"] else None
        if not chosen["message"]:
            return _counted(requests, states)
        return _searched(requests.filter(pk__in=_having_message(chosen["message"])), states)


class PageFilter(RequestFilter):
    """The API goes by a request's own light, and the page by the one that it shows."""

    light = forms.ChoiceField(
        choices={each: each for each in STATES_BY_LIGHT}, required=False, widget=forms.HiddenInput
    )

    def states_of(self, light: str) -> list[State]:
        return STATES_BY_LIGHT[light]


@dataclass(frozen=True)
class Found:
    """Requests for a paginator. A page is picked among their numbers alone, which an index holds."""

    by_state: Counter[str]  # Whichever light was asked for.
    numbers: Sequence[int] | QuerySet[Any, int]
    total: int = 0

    def __len__(self) -> int:
        return self.total

    def __getitem__(self, part: slice) -> list[LoadRequest]:
        return list(listed(LoadRequest.objects.filter(pk__in=list(self.numbers[part]))))

    def of_light(self, light: str) -> int:
        return sum(self.by_state[state] for state in STATES_BY_LIGHT[light])


def _counted(requests: QuerySet[LoadRequest], states: list[State] | None) -> Found:
    """Nearly all are published, and a database counts all rows much faster than it groups them."""
    others = requests.order_by().filter(state__in=[state for state in State if state != State.PUBLISHED])
    by_state = Counter(dict(others.values_list("state").annotate(Count("pk"))))
    by_state[State.PUBLISHED] = max(0, requests.count() - by_state.total())
    numbers = (requests.filter(state__in=states) if states else requests).values_list("pk", flat=True)
    return Found(by_state, numbers, sum(by_state[state] for state in states or State))


def _searched(requests: QuerySet[LoadRequest], states: list[State] | None) -> Found:
    """The search runs once, for both the counts and the page."""
    rows = list(requests.values_list("pk", "state"))
    numbers = [number for number, state in rows if not states or state in states]
    return Found(Counter(state for _, state in rows), numbers, len(numbers))


def local_time(day: date, clock: time) -> datetime:
    return datetime.combine(day, clock, timezone.get_current_timezone())


def _having_message(wanted: str) -> QuerySet[Any, Any]:
    """A known message id is found by index. Anything else is looked for in the texts.

    An id without a number, in another letter case, may be a plain word too, so it is taken as both.
    """
    counts = MessageCount.objects.none()
    if match := _KIND.fullmatch(wanted):
        known = MessageCount.objects.order_by().values_list("message_id", flat=True).distinct()
        ids = [each for each in known if each.casefold() == match[1].casefold()]
        counts = MessageCount.objects.filter(message_id__in=ids)
        if match[1] in ids or (ids and match[2]):
            return (counts.filter(number=match[2]) if match[2] else counts).values("request")
    # A red request keeps its first error when housekeeping removes its messages.
    failed = LoadRequest.objects.filter(state__in=Light.RED.states, first_error__icontains=wanted).values(
        "pk"
    )
    return (
        LoadMessage.objects.filter(text__icontains=wanted)
        .values("request")
        .union(failed, counts.values("request"), all=True)
    )


def last_requests() -> dict[str, LoadRequest]:
    """By the name of their load."""
    newest = LoadRequest.objects.filter(load=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    numbers = Definition.objects.filter(kind="loads").annotate(last=Subquery(newest)).values("last")
    found = LoadRequest.objects.filter(pk__in=numbers).select_related("load", "target")
    return {run.load.name: run for run in found if run.load}


def listed(requests: QuerySet[LoadRequest]) -> QuerySet[Any]:
    """Newest first, each with a `remark`: why it is held, or else its first error."""
    remark = Case(
        When(state=State.HELD, then=F("hold_reason")),
        default=F("first_error"),
        output_field=TextField(),
    )
    return requests.prefetch_related("target").annotate(remark=remark).order_by("-pk")
