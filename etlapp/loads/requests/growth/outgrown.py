"""What all the packages of a request have found to be outgrown, and whether its leading zeros are news."""

from dataclasses import replace

from django.db.models import QuerySet

from etlapp.loads.models import KnownColumns, Light, LoadFinding, LoadRequest, State
from etlapp.loads.requests.holds.reasons import findings_of
from etlapp.loads.requests.journal import IN_ORDER
from etlapp.modeling.models import Definition
from etlcore.messages import MessageLog
from etlcore.transform.lineage import Place
from etlcore.wider_types import NEW_ZEROS, ZEROS_DROPPED, Need, grown

_ZEROS = {"message_id": ZEROS_DROPPED.id, "number": ZEROS_DROPPED.number}


def needs_of(request: LoadRequest) -> list[Need]:
    """One for each field, under the name that its object has now."""
    found = list(request.findings.filter(need__has_key="field").order_by(*IN_ORDER))
    if not found:
        return []
    active = Definition.objects.filter(
        pk__in={each.need["definition"] for each in found}, active__isnull=False
    )
    names, news = dict(active.values_list("pk", "name")), _new_zeros(request)
    zeros = [each for each in found if each.finding.kind == ZEROS_DROPPED and each.cause not in news]
    needs: dict[tuple[int, str], Need] = {}
    for finding in (each for each in found if each.need["definition"] in names and each not in zeros):
        need = replace(Need.parse(finding.need), structure=names[finding.need["definition"]])
        first = needs.get(_place(finding), need)
        needs[_place(finding)] = replace(
            need, type=grown(first.type, need.type), respells=first.respells or need.respells
        )
    stripped = {_place(each) for each in (*zeros, *_earlier_zeros(request).only("need"))}
    return [
        replace(need, respells=True) if place in stripped and need.type.is_text else need
        for place, need in needs.items()
    ]


def padded_fields() -> set[Place]:
    """Those that have dropped the leading zeros of values which are loaded."""
    found = LoadFinding.objects.filter(**_ZEROS, request__state__in=Light.GREEN.states)
    places = set(found.values_list("need__definition", "need__field").distinct())
    names = dict(Definition.objects.filter(pk__in={pk for pk, _ in places}).values_list("pk", "name"))
    return {Place(names[pk], field) for pk, field in places if pk in names}


def check_zeros(request: LoadRequest, log: MessageLog) -> None:
    """A source that pads its numbers does so from its first file on, so only a zero that is new holds."""
    news = _new_zeros(request)
    for finding in (each for each in findings_of(request, "I") if each.cause in news) if news else ():
        advice = (
            "The earlier files had none. If they belong to the code, make the field a text. If they are only "
            "padding, set the request green: they then hold no later request."
        )
        log.report(replace(finding, kind=NEW_ZEROS, advice=advice))


def _new_zeros(request: LoadRequest) -> set[str]:
    """The causes of those findings."""
    causes = set(request.findings.filter(**_ZEROS, need__counts=True).values_list("cause", flat=True))
    known = KnownColumns.objects.filter(source=request.source_id).first() if causes else None
    if not known:
        return set()
    # Deleting the earlier requests, so that the field can become a text, must not let the zeros through.
    same = LoadRequest.objects.filter(source=request.source_id, target=request.target_id)
    padded = LoadFinding.objects.filter(**_ZEROS, request__in=same).values("request")
    deleted = same.filter(state=State.DELETED).exclude(pk__in=padded)
    if not (_earlier(request) | deleted).filter(pk__gte=known.since, written__gt=0).exists():
        return set()
    return causes - set(_earlier_zeros(request).values_list("cause", flat=True).distinct())


def _earlier(request: LoadRequest) -> QuerySet[LoadRequest]:
    same = LoadRequest.objects.filter(source=request.source_id, target=request.target_id)
    return same.filter(state__in=Light.GREEN.states).exclude(pk=request.pk)


def _earlier_zeros(request: LoadRequest) -> QuerySet[LoadFinding]:
    return LoadFinding.objects.filter(**_ZEROS, request__in=_earlier(request))


def _place(finding: LoadFinding) -> tuple[int, str]:
    return finding.need["definition"], finding.need["field"]
