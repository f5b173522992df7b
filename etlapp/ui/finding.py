"""The object that an address names."""

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from etlapp.modeling.models import Definition
from etlapp.modeling.objects.naming import IS_PRESENT
from etlapp.modeling.transformations.editing import Workbench


def existing(**wanted: object) -> QuerySet[Definition]:
    """The users' own objects that are active or have a draft."""
    return Definition.objects.filter(IS_PRESENT, builtin=False, **wanted).select_related("active")


def active_of(kind: str) -> QuerySet[Definition]:
    return Definition.objects.filter(kind=kind, active__isnull=False).select_related("active")


def active_or_404(kind: str, name: str) -> Definition:
    return get_object_or_404(active_of(kind), name=name)


def open_workbench(name: str) -> Workbench:
    return Workbench.open(get_object_or_404(existing(kind="transformations", name=name)))
