"""Reading everything in place of deltas would lose the records that the source has purged since."""

from collections.abc import Iterator

import pyarrow as pa
from django.db.models import QuerySet

from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.requests.pointers.routes import Route
from etlapp.loads.steps.safeguards.groups.earlier_records import EarlierRecords, since_init
from etlcore.checks.review.relating import related_by
from etlcore.messages import EXAMPLES, Finding, MessageKind, MessageLog
from etlcore.stores.activation.faults import key_text
from etlcore.transform.filters import FieldFilter

RECORDS_PURGED = MessageKind("W", "SNAPSHOT", 8)


def check_purged_records(request: LoadRequest, log: MessageLog) -> None:
    flow, name = request.plan.flow, request.source_name
    delta = flow.delta_of(name)
    if not delta or delta.read_deleted or not (deltas := _replaced_deltas(request)).exists():
        return
    source = flow.structure(name)
    identity, count, examples = source.key or source.names, 0, list[str]()
    for rows in _passing(request, EarlierRecords(request, identity, deltas).unread()):
        count += len(rows)
        examples += (key_text(rows.slice(row, 1), identity) for row in range(min(len(rows), EXAMPLES)))
    if count:
        target = request.target.name
        cause = f"{name} no longer delivers records that earlier deltas loaded, and {target} would lack them"
        advice = (
            f"Set the request green if {target} should show only what {name} has now. If old records are "
            f"purged there, set it red, restore them, collect the deltas in a standard store, and fill "
            f"{target} from that."
        )
        log.report(Finding(RECORDS_PURGED, cause, count, "record", tuple(examples[:EXAMPLES]), None, advice))


def _replaced_deltas(request: LoadRequest) -> QuerySet[LoadRequest]:
    """Those before a first snapshot that totals, or those that were deleted to make way for this init."""
    own = Route.of(request).requests()
    if request.mode == "delta" and not request.pointer_before and not request.is_without_data:
        return own.filter(mode="delta", replaced_by=request)
    # Where each record has its own row, a snapshot is declared to delete it.
    if request.mode == "snapshot" and related_by(request.plan.flow, request.load_name):
        last = own.filter(state__in=Light.GREEN.states).exclude(mode=REPOST).last()
        if last and last.mode == "delta":
            return since_init(request)
    return own.none()


def _passing(request: LoadRequest, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """A delta also stages records that fail the filter, which this request has left in the database."""
    source = request.plan.flow.structure(request.source_name)
    filters = {
        source[name].name: FieldFilter(source[name].type, lines)
        for name, lines in request.settings.filter.items()
        if lines
    }
    for rows in tables:
        for name, own in filters.items():
            rows = rows.filter(own.passes(rows[name]))
        yield rows
