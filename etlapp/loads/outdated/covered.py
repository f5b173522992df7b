"""Which requests later ones have replaced under several filters together. Importing this is slow."""

from contextlib import suppress

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest
from etlapp.loads.outdated.answers import Answers
from etlapp.loads.repairs.covering import Share, shares
from etlapp.loads.repairs.records import records_of
from etlapp.loads.steps.context import AFTER_ALL, RunContext
from etlcore.errors import LoadlightError
from etlcore.publishing.repairs.overlaps import outside_all, passes

_QUESTION = "covered requests"


def covered_requests(green: QuerySet[LoadRequest], answers: Answers) -> list[int]:
    last = green.select_related("plan", "target").order_by("pk").last()
    known_up_to, known = answers.get_so_far(_QUESTION, green)
    if last is None or known_up_to == last.pk:
        return known or []
    context = RunContext.of(last)
    found = [
        share.request.pk
        for share in shares(context, with_covered=True, before=AFTER_ALL)
        if share.is_covered or (share.covers and not _has_other_records(context, share))
    ]
    answers.note_so_far(_QUESTION, green, last.pk, found)
    return found


def _has_other_records(context: RunContext, share: Share) -> bool:
    source = context.flow.structure(context.source_name)
    with suppress(OSError, LoadlightError):
        share.require_fields(source)
        rests = (
            outside_all(rows, source, share.covers) for rows in records_of(context, share.request, source)
        )
        return any(passes(rows, source, *share.own).true_count for rows in rests)
    return True
