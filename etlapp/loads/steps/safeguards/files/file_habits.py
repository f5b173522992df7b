"""Holding a request for what looks ordinary in its file, unless the source's earlier files were like that."""

from collections import defaultdict
from dataclasses import replace

from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadFinding, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlcore.messages import Finding, MessageKind, MessageLog
from etlcore.sources.files import causes


def check_file_habits(request: LoadRequest, log: MessageLog) -> None:
    green = LoadRequest.objects.filter(source=request.source_id, state__in=Light.GREEN.states)
    earlier = green.filter(read__gt=0).exclude(pk=request.pk).exclude(mode=REPOST)
    _check_page_ends(request, earlier, log)
    _check_currency_signs(request, earlier.filter(target=request.target_id), log)


def _check_page_ends(request: LoadRequest, earlier: QuerySet[LoadRequest], log: MessageLog) -> None:
    """A page that is cut off after a table looks just like one that its program leaves open."""
    own = _findings(causes.PAGE_LEFT_OPEN).filter(request=request).first()
    if own and not _findings(causes.PAGE_LEFT_OPEN).filter(request=earlier.order_by("pk").last()).exists():
        advice = (
            "It may be cut off, with more tables to follow. Export or copy it again. If it is whole, set the "
            "request green: later pages then load for as long as they all end like this."
        )
        log.report(replace(own.finding, kind=causes.PAGE_CUT_OFF, advice=advice))


def _check_currency_signs(request: LoadRequest, earlier: QuerySet[LoadRequest], log: MessageLog) -> None:
    found, by_field = _findings(causes.CURRENCY_SIGN), defaultdict[tuple[str, str], dict[str, str]](dict)
    for each in found.filter(request=request).order_by("pk"):
        assert each.need
        by_field[each.need["figure"], each.need.get("where", "")][each.need["sign"]] = each.examples[0]
    for (field, where), own in by_field.items():
        before = found.filter(request__in=earlier, need__figure=field).values_list("need", "request")
        known = {
            need["sign"]: f"request {number}"
            for need, number in before.order_by("pk")
            if need and need.get("where", "") == where
        }
        if len(places := own | known) > 1 and own.keys() - known.keys():
            cause = (
                f"{field} has different currencies from file to file{where}, which would be added up as one"
            )
            examples = tuple(f"{sign} in {place}" for sign, place in places.items())
            advice = (
                f'Export the currency in a column of its own, and name its field as the "currency" of '
                f"{field}. If the amounts belong together as they are, set the request green: these signs "
                "then hold no later request."
            )
            log.report(Finding(causes.MIXED_CURRENCIES, cause, len(places), "sign", examples, advice=advice))


def _findings(kind: MessageKind) -> QuerySet[LoadFinding]:
    return LoadFinding.objects.filter(message_id=kind.id, number=kind.number)
