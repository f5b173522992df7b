"""Choosing and grouping the entries of an error stack."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import StackChange, StackEntry
from etlcore.errors import LoadlightError, suggestion
from etlcore.staging.notation.canonical import describe

CAUSE_FIELDS = ("message_id", "number", "field", "value")

_WITHOUT_NOTATION = "decimal point, dates as YYYY-MM-DD"


def spelled(values: Mapping[str, str], columns: Sequence[str]) -> dict[str, str]:
    """The same values under the fields' own names."""
    names = {column.casefold(): column for column in columns}
    for name in values:
        if name.casefold() not in names:
            raise LoadlightError(f'The error stack has no field "{name}".{suggestion(name, columns)}')
    return {names[name.casefold()]: value for name, value in values.items()}


def chosen(
    stack: Stack, ids: Sequence[int], where: Mapping[str, str], is_aside: bool = False
) -> QuerySet[StackEntry]:
    """As a command or a script names them. With neither ids nor conditions, it gives all."""
    if is_aside and where:
        raise LoadlightError("Entries that are set aside may have other fields. Choose them by their ids.")
    entries = stack.aside if is_aside else stack.waiting
    if ids:
        entries = entries.filter(pk__in=[number for number in ids if 0 < number < 2**63])
        if absent := sorted(set(ids) - set(entries.values_list("pk", flat=True))):
            raise LoadlightError(
                f"Entry {absent[0]} does not wait in this load's error stack. List it to see which do."
            )
    return holding(stack, entries, spelled(where, stack.columns))


def as_data(stack: Stack, entries: QuerySet[StackEntry]) -> list[dict[str, Any]]:
    return [
        {
            "id": entry.pk,
            "request": entry.request_id,
            "file": entry.file,
            "line": entry.line,
            "values": stack.values_of(entry),
            "notation": in_words([stack.notation_of(entry)]),
            "unconfirmed": bool(entry.defect),
            "message": {
                "id": entry.message_id,
                "number": entry.number,
                "text": entry.text,
                "field": entry.field,
            },
        }
        for entry in entries.prefetch_related("request")
    ]


def holding(stack: Stack, entries: QuerySet[StackEntry], values: Mapping[str, str]) -> QuerySet[StackEntry]:
    """Those of its waiting entries whose fields hold exactly these texts."""
    for name, value in values.items():
        holds = Q(pk__in=[])
        for plan in (plan.pk for plan in stack.plans):
            stored = json.dumps(stack.fields_under(plan).stored[name])
            is_unset = Q(pk__in=[]) if value else ~_containing(f"{stored}: ")
            holds |= Q(request__plan=plan) & (_containing(f"{stored}: {json.dumps(value)}") | is_unset)
        entries = entries.filter(holds)
    return entries


def _containing(text: str) -> Q:
    """`contains` would ignore letter case on SQLite."""
    return Q(GreaterThan(StrIndex("values", Value(text)), 0))


def groups(entries: QuerySet[StackEntry]) -> QuerySet[Any]:
    """By cause and value, the largest first. `first` is the id of an entry that stands for its group."""
    return (
        entries.values(*CAUSE_FIELDS).annotate(count=Count("pk"), first=Min("pk")).order_by("-count", "first")
    )


def marking_corrected(entries: QuerySet[StackEntry]) -> QuerySet[Any]:
    return entries.annotate(is_corrected=Exists(StackChange.objects.filter(entry=OuterRef("pk"))))


def in_words(notations: Iterable[str | None]) -> str:
    described = (_WITHOUT_NOTATION if notation is None else describe(notation) for notation in notations)
    return "; or ".join(dict.fromkeys(described))
