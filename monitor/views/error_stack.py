"""A load's error stack: its entries by cause, one entry, and who changed what."""

import json
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Max, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from etlapp.loads import lifecycle, stack, stack_search
from etlapp.loads.models import StackChange, StackEntry
from etlapp.modeling import catalog
from etlapp.modeling.views.finding import active_or_404
from etlapp.modeling.views.refusals import refusals_shown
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
    columns, waiting = stack.columns_of(catalog.active_flow(), name), stack.waiting(load)
    found = _found(request, waiting, columns)
    if request.method == "POST":
        _change(request, name, found)
        return redirect(request.get_full_path())
    page = Paginator(found, ENTRIES_ON_A_PAGE).get_page(request.GET.get("page"))
    shown = StackEntry.objects.filter(pk__in=list(page.object_list.values_list("pk", flat=True)))  # type: ignore[attr-defined]
    rows = [(entry, _cells(entry, columns)) for entry in stack_search.marking_corrected(shown)]
    context = {
        "load": load,
        "columns": columns,
        "count": waiting.count(),
        "page": page,
        "rows": rows,
        "newest": found.aggregate(newest=Max("pk"))["newest"],
        "notation": stack_search.in_words(stack_search.notations_of(found)),
        "faulty_field": request.GET.get("field")
        or next((entry.field for entry, _ in rows if entry.field), ""),
        "narrowed": {key: request.GET[key] for key in Search.base_fields if key in request.GET},
    }
    return render(request, "monitor/stack/entries.html", context | _groups(request, waiting))


def entry_form(request: HttpRequest, name: str, number: int) -> HttpResponse:
    load = active_or_404("loads", name)
    entry = get_object_or_404(load.stack_entries.select_related("request"), pk=number)
    cells = _cells(entry, stack.columns_of(catalog.active_flow(), name))
    own = stack.waiting(load).filter(pk=number)
    if request.method == "POST":
        sent = {field: request.POST.get(f"value-{field}", text) for field, text in cells}
        # A browser's input drops line breaks, which is no correction.
        values = {field: sent[field] for field, text in cells if sent[field] != "".join(text.splitlines())}
        try:
            if not stack.correct(name, own, values, request.user.get_username()):
                raise LoadlightError(f"{entry} no longer waits, so it was not changed.")
            messages.success(request, f"Saved entry {number}. Repost the stack to load it.")
            return redirect("monitor:stack", name)
        except LoadlightError as error:
            messages.error(request, str(error))
            cells = list(sent.items())
    context = {
        "load": load,
        "entry": entry,
        "cells": cells,
        "is_waiting": own.exists(),
        "notation": stack_search.in_words([entry.notation]),
        "changes": entry.changes.order_by("-pk"),
    }
    return render(request, "monitor/stack/entry.html", context)


def history(request: HttpRequest, name: str) -> HttpResponse:
    load = active_or_404("loads", name)
    changes = StackChange.objects.filter(entry__load=load).order_by("-pk")
    page = Paginator(changes, ENTRIES_ON_A_PAGE).get_page(request.GET.get("page"))
    context = {"load": load, "count": stack.waiting(load).count(), "page": page, "changes": page}
    return render(request, "monitor/stack/history.html", context)


@require_POST
def repost(request: HttpRequest, name: str) -> HttpResponse:
    active_or_404("loads", name)
    with refusals_shown(request):
        return redirect("monitor:request", lifecycle.repost(name, request.user.get_username()).pk)
    return redirect("monitor:stack", name)


def _found(request: HttpRequest, entries: QuerySet[StackEntry], columns: list[str]) -> QuerySet[StackEntry]:
    form = Search(request.GET)
    if not form.is_valid():
        raise Http404
    entries = entries.filter(**{key: value for key, value in form.cleaned_data.items() if key in request.GET})
    column = request.GET.get("where")
    return (
        stack_search.holding(entries, {column: request.GET.get("is", "")}) if column in columns else entries
    )


def _change(request: HttpRequest, name: str, found: QuerySet[StackEntry]) -> None:
    form, user = request.POST, request.user.get_username()
    numbers = [int(text) for text in form.getlist("newest" if "all" in form else "entry") if _is_id(text)]
    # Entries that came after the page was shown are not among "all".
    chosen = found.filter(pk__lte=max(numbers, default=0)) if "all" in form else found.filter(pk__in=numbers)
    with refusals_shown(request):
        if not chosen.exists():
            raise LoadlightError("No waiting entry was chosen. Tick some, or choose all of them.")
        if form.get("action") == "discard":
            done, count = "Discarded", stack.discard(name, chosen, user, form.get("reason", ""))
        else:
            values = {form.get("field", ""): form.get("value", "")}
            done, count = "Corrected", stack.correct(name, chosen, values, user)
        messages.success(request, f"{done} {count:,} entr{pluralize(count, 'y,ies')}.")


def _is_id(text: str) -> bool:
    return text.isdecimal() and len(text) < len(str(2**63))


def _cells(entry: StackEntry, columns: list[str]) -> list[tuple[str, str]]:
    values = {name.casefold(): text for name, text in json.loads(entry.values).items()}
    return [(column, values.get(column.casefold(), "")) for column in columns]


def _groups(request: HttpRequest, waiting: QuerySet[StackEntry]) -> dict[str, Any]:
    page = Paginator(stack_search.groups(waiting), GROUPS_ON_A_PAGE).get_page(request.GET.get("groups"))
    texts = dict(
        StackEntry.objects.filter(pk__in=[group["first"] for group in page]).values_list("pk", "text")
    )
    for group in page:
        cause = {key: str(group[key]) for key in stack_search.CAUSE_FIELDS}
        group["text"], group["query"] = texts[group["first"]], urlencode(cause)
        group["is_chosen"] = all(request.GET.get(key) == value for key, value in cause.items())
        group["cause_query"] = urlencode({key: value for key, value in cause.items() if key != "value"})
    return {"groups": page}
