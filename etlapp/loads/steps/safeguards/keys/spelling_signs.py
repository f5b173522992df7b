"""Which fields of a request's target get values that reading has respelled, here or in an earlier layer."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import BigIntegerField, Max, Min, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from etlapp.loads.models import LoadFinding, LoadRequest
from etlapp.loads.models.requests import HAS_ARRIVED
from etlapp.loads.steps.context import DryProgress, Run, progress_of
from etlapp.loads.steps.safeguards.keys.key_changes import said
from etlcore.messages import MessageKind
from etlcore.publishing.keys.spellings import SPELLINGS
from etlcore.staging.padding import PADDING_REMOVED
from etlcore.staging.respellings import detail_of, field_of
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind


class Sign(NamedTuple):
    name: str  # Of the earlier spelling.
    detail: str
    since: int  # Requests from this one on have delivered the present spelling.


Signs = dict[str, set[Sign]]  # By field.

_BY_KIND = {each.sign: name for name, each in SPELLINGS.items() if each.sign}


def signs_of(run: Run) -> Signs:
    if not run.source_store_id:
        return _carried(run, _read(run, Q(request=run.number)))
    if not (said(*_BY_KIND).exists() or LoadRequest.objects.filter(key_changes__isnull=False).exists()):
        return {}
    return _carried(run, _in_store(run.source_store_id, {run.target_id}))


def is_unpadded(run: Run) -> bool:
    return not run.source_store_id and (
        PADDING_REMOVED in _said_dry(run) or said(PADDING_REMOVED).filter(request=run.number).exists()
    )


def _said_dry(run: Run) -> dict[MessageKind, set[str]]:
    """A dry run's messages are in no table."""
    return progress.said if isinstance(progress := progress_of(run), DryProgress) else {}


def before_first_unpadding(otherwise: int = 0, **among: int | None) -> QuerySet[LoadRequest]:
    """Any later request was read without padding. If none has told of that, those before `otherwise`."""
    first = said(PADDING_REMOVED).filter(**among).order_by("request").values("request")[:1]
    limit = Coalesce(Subquery(first), otherwise, output_field=BigIntegerField())
    return LoadRequest.objects.filter(pk__lt=limit, written__gt=0).order_by()


def _read(run: Run, among: Q) -> Signs:
    signs: Signs = defaultdict(set)
    counted = LoadRequest.objects.filter(HAS_ARRIVED | Q(pk=run.number), target=run.target_id)
    counted = counted.exclude(load=None)  # An edit by hand guards a key in order to keep its spelling.
    for kind, name in _BY_KIND.items():
        findings = LoadFinding.objects.filter(among, message_id=kind.id, number=kind.number)
        unrecorded = _said_dry(run).get(kind, set())
        if causes := set(findings.values_list("cause", flat=True).distinct()) | unrecorded:
            since = said(kind).filter(request__in=counted).aggregate(first=Min("request"))["first"]
            since = since or (run.number if unrecorded else 0)
            for cause in causes if since else ():
                signs[field_of(cause)].add(Sign(name, detail_of(cause), since))
    return signs


def _in_store(store: int, seen: set[int | None]) -> Signs:
    signs: Signs = defaultdict(set)
    if store in seen:
        return signs
    seen.add(store)
    arrived = LoadRequest.objects.filter(HAS_ARRIVED, target=store, load__isnull=False)
    for pk, changes in arrived.filter(key_changes__isnull=False).values_list("pk", "key_changes"):
        for each in changes or ():
            signs[each["field"]].add(Sign(each["name"], each["detail"], pk))
    latest = arrived.order_by().values("load").annotate(last=Max("pk")).values("last")
    for last in LoadRequest.objects.filter(pk__in=latest):
        if last.source_store_id:
            behind = _in_store(last.source_store_id, seen)
        else:
            behind = _read(last, Q(request__load=last.load_id))
        for name, own in _carried(last, behind).items():
            signs[name] |= own
    return signs


def _carried(run: Run, signs: Signs) -> Signs:
    """From the fields of its source to those of its target."""
    if not signs:
        return {}
    chain = compile_load(run.flow, run.load_name)
    carried = {
        name: {sign for each in fields_behind(chain, [name]).names for sign in signs.get(each, ())}
        for name in chain[-1].target.names
    }
    return {name: own for name, own in carried.items() if own}
