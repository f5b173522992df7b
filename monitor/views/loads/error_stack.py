"""A load's error stack: its entries by cause, one entry, and who changed what."""

import json
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.db.models import Count, Max, Min, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST
from pydantic import TypeAdapter, ValidationError

from etlapp.loads.error_stack import actions, search
from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import StackChange, StackEntry
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.pointers.routes import Route
from etlapp.ui.finding import active_or_404
from etlapp.ui.refusals import refusals_shown
from etlcore.errors import LoadlightError

ENTRIES_ON_A_PAGE = 50
GROUPS_ON_A_PAGE = 8


class Search(forms.Form):
    """Each given field narrows the entries. An empty field or value is one like any other."""

    request = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    message_id = forms.CharField(required=False, strip=False)
    number = forms.IntegerField(required=False, min_value=0, max_value=999)
    field = forms.CharField(required=False, strip=False)
    value = forms.CharField(required=False, strip=False)


def entry_list(request: HttpRequest, name: str) -> HttpResponse:
    load = active_or_404("loads", name)
    own = Stack.of_load(load)
    found = _found(request, own)
    if request.method == "POST":
        return _change(request, own, found) or redirect(request.get_full_path())
    page = Paginator(found, ENTRIES_ON_A_PAGE).get_page(request.GET.get("page"))
    shown = search.marking_corrected(StackEntry.objects.filter(pk__in=page.object_list.values("pk")))  # type: ignore[attr-defined]
    rows = [(entry, _cells(own, entry)) for entry in shown.select_related("request")]
    newest = dict(found.order_by("notation").values_list("notation").annotate(Max("pk")))
    context = {
        "load": load,
        "columns": own.columns,
        **_counts(own),
        "objection": own.objection_to_repost(),
        "page": page,
        "rows": rows,
        "newest": max(newest.values(), default=None),
        "notation": search.in_words(newest),
        "faulty_field": request.GET.get("field")
        or next((entry.field for entry, _ in rows if entry.field), ""),
        "narrowed": {key: request.GET[key] for key in Search.base_fields if key in request.GET},
    }
    return render(request, "monitor/loads/error_stack/entries.html", context | _groups(request, own.waiting))


def entry_form(request: HttpRequest, name: str, number: int) -> HttpResponse:
    load = active_or_404("loads", name)
    own, entry = (
        Stack.of_load(load),
        get_object_or_404(load.stack_entries.select_related("request"), pk=number),
    )
    is_waiting, values = own.waiting.filter(pk=number).exists(), own.values_of(entry)
    is_aside = Route.of(entry.request) != own.route
    seen = values if is_aside else dict(_cells(own, entry))
    cells = seen
    if request.method == "POST":
        before = _as_shown(request, seen)
        sent = {field: request.POST.get(f"value-{field}", text) for field, text in before.items()}
        # A browser's input drops line breaks, which is no correction. A field without a value gets one.
        changed = {
            field: text
            for field, text in sent.items()
            if text != "".join(before[field].splitlines()) or field not in values
        }
        try:
            actions.correct_one(name, number, changed, request.user.get_username(), before)
            messages.success(request, f"Saved entry {number}. Repost the stack to load it.")
            return redirect("monitor:stack", name)
        except LoadlightError as error:
            messages.error(request, str(error))
            cells = seen | changed
    kept = json.loads(entry.values)
    lost = () if is_aside else own.fields_under(entry.request.plan_id).lost
    context = {
        "load": load,
        "entry": entry,
        "cells": list(cells.items()),
        "seen": json.dumps(seen),
        "lost": [(field, kept.get(field, "")) for field in lost],
        "is_waiting": is_waiting,
        "is_aside": is_aside,
        "notation": search.in_words([own.notation_of(entry)]),
        "changes": entry.changes.order_by("-pk"),
    }
    return render(request, "monitor/loads/error_stack/entry.html", context)


def _as_shown(request: HttpRequest, present: dict[str, str]) -> dict[str, str]:
    """The fields as they were when the form was opened. Only what its user has changed since is saved."""
    try:
        seen = TypeAdapter(dict[str, str]).validate_json(request.POST.get("seen", "{}"))
    except ValidationError as error:
        raise BadRequest from error
    return {field: seen.get(field, text) for field, text in present.items()}


def history(request: HttpRequest, name: str) -> HttpResponse:
    load = active_or_404("loads", name)
    changes = StackChange.objects.filter(entry__load=load).order_by("-pk")
    page = Paginator(changes, ENTRIES_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"load": load, "page": page, "changes": page} | _counts(Stack.of_load(load))
    return render(request, "monitor/loads/error_stack/history.html", context)


@require_POST
def repost(request: HttpRequest, name: str) -> HttpResponse:
    active_or_404("loads", name)
    with refusals_shown(request):
        return redirect("monitor:request", lifecycle.repost(name, request.user.get_username()).pk)
    return redirect("monitor:stack", name)


def _counts(own: Stack) -> dict[str, Any]:
    on_route = Q(**own.route.filter("request__"))
    return (
        StackEntry.objects.waiting()
        .filter(load=own.route.load_id)
        .aggregate(
            count=Count("pk", filter=on_route),
            aside=Count("pk", filter=~on_route),
            first_aside=Min("pk", filter=~on_route),
            newest_aside=Max("pk", filter=~on_route),
        )
    )


def _found(request: HttpRequest, own: Stack) -> QuerySet[StackEntry]:
    form = Search(request.GET)
    if not form.is_valid():
        raise Http404
    entries = own.waiting.filter(
        **{key: value for key, value in form.cleaned_data.items() if key in request.GET}
    )
    if (column := request.GET.get("where")) not in own.columns:
        return entries
    return search.holding(own, entries, {str(column): request.GET.get("is", "")})


def _change(request: HttpRequest, own: Stack, found: QuerySet[StackEntry]) -> HttpResponse | None:
    """Gives a page if it has a question first."""
    form, user, action = request.POST, request.user.get_username(), request.POST.get("action")
    numbers = [int(text) for text in form.getlist("newest" if "all" in form else "entry") if _is_id(text)]
    found = own.aside if action == "discard_aside" else found
    # Entries that came after the page was shown are not among "all".
    chosen = found.filter(pk__lte=max(numbers, default=0)) if "all" in form else found.filter(pk__in=numbers)
    with refusals_shown(request):
        if not (count := chosen.count()):
            raise LoadlightError("No waiting entry was chosen. Tick some, or choose all of them.")
        if action in ("discard", "discard_aside"):
            count = actions.discard(own.name, chosen, user, form.get("reason", ""))
            messages.success(request, f"Discarded {_entries(count)}.")
            return None
        field, value = form.get("field", ""), form.get("value", "")
        if not value.strip() and action != "empty":
            again = [(key, text) for key in ("all", "newest", "entry") for text in form.getlist(key)]
            context = {"name": own.name, "field": field, "entries": _entries(count), "again": again}
            return render(request, "monitor/loads/error_stack/emptying.html", context)
        count = actions.correct(own.name, chosen, {field: value}, user)
        messages.success(request, f"Corrected {_entries(count)}.")
        if note := actions.note_on_unconfirmed(own):
            messages.warning(request, note)
    return None


def _entries(count: int) -> str:
    return f"{count:,} entr{pluralize(count, 'y,ies')}"


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < len(str(2**63))


def _cells(own: Stack, entry: StackEntry) -> list[tuple[str, str]]:
    values = own.values_of(entry)
    return [(column, values.get(column, "")) for column in own.columns]


def _groups(request: HttpRequest, waiting: QuerySet[StackEntry]) -> dict[str, Any]:
    page = Paginator(search.groups(waiting), GROUPS_ON_A_PAGE).get_page(request.GET.get("groups"))
    texts = dict(
        StackEntry.objects.filter(pk__in=[group["first"] for group in page]).values_list("pk", "text")
    )
    for group in page:
        cause = {key: str(group[key]) for key in search.CAUSE_FIELDS}
        group["text"], group["query"] = texts[group["first"]], urlencode(cause)
        group["is_chosen"] = all(request.GET.get(key) == value for key, value in cause.items())
        group["cause_query"] = urlencode({key: value for key, value in cause.items() if key != "value"})
    return {"groups": page}
