"""Choosing and grouping the entries of an error stack."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, QuerySet, Value
from django.db.models.functions import StrIndex

from etlapp.loads.models import StackChange, StackEntry
from etlcore.errors import LoadlightError, suggestion
from etlcore.sources.notation.canonical import describe

CAUSE_FIELDS = ("message_id", "number", "field", "value")


def spelled(values: Mapping[str, str], columns: Sequence[str]) -> dict[str, str]:
    """The same values under the fields' own names."""
    names = {column.casefold(): column for column in columns}
    for name in values:
        if name.casefold() not in names:
            raise LoadlightError(f'The error stack has no field "{name}".{suggestion(name, columns)}')
    return {names[name.casefold()]: value for name, value in values.items()}


def holding(entries: QuerySet[StackEntry], values: Mapping[str, str]) -> QuerySet[StackEntry]:
    """Those whose fields hold exactly these texts. `contains` would ignore letter case on SQLite."""
    for pair in (json.dumps({name: value})[1:-1] for name, value in values.items()):
        entries = entries.alias(place=StrIndex("values", Value(pair))).filter(place__gt=0)
    return entries


def groups(entries: QuerySet[StackEntry]) -> QuerySet[Any]:
    """By cause and value, the largest first. `first` is the id of an entry that stands for its group."""
    return (
        entries.values(*CAUSE_FIELDS).annotate(count=Count("pk"), first=Min("pk")).order_by("-count", "first")
    )


def marking_corrected(entries: QuerySet[StackEntry]) -> QuerySet[Any]:
    return entries.annotate(is_corrected=Exists(StackChange.objects.filter(entry=OuterRef("pk"))))


def notations_of(entries: QuerySet[StackEntry]) -> list[str]:
    return list(entries.order_by("notation").values_list("notation", flat=True).distinct())


def in_words(notations: Iterable[str]) -> str:
    return "; or ".join(dict.fromkeys(map(describe, notations)))
