"""The records that an earlier request has loaded: as it staged them, or from its unchanged files."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.error_stack.own_filters import under_own_filters
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.history import Standing
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.readers import reader_of
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlcore.columns import arrow_type, contiguous, empty_column
from etlcore.definitions.identity import earlier_names
from etlcore.errors import LoadlightError
from etlcore.fields import DEFECT, POSITION, Structure
from etlcore.messages import MessageError, MessageLog
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.sources.scope import Bounds
from etlcore.stores.layout import widened


class ExpiredError(LoadlightError):
    """Its text is a sentence that names what is missing."""


def require_own_rows(request: LoadRequest, standing: Standing) -> None:
    """Neither its files nor its change log tell what a later request has made of its rows."""
    if standing.as_of != request.pk:
        raise ExpiredError(
            f"Housekeeping has removed the rows that request {standing.as_of} made for request {request.pk}."
        )


def records_of(context: RunContext, request: LoadRequest, source: Structure) -> Iterator[pa.Table]:
    """Under the fields of `source`, and without those that went to the error stack."""
    if request.mode == REPOST:
        stack = (
            Stack.of(context) if source == context.flow.structure(context.source_name) else Stack.of(request)
        )
        entries = request.taken_entries.filter(load=request.load_id, request__state__in=Light.GREEN.states)
        yield from under_own_filters(stack, entries, stack.as_staged(entries), request)
        return
    readings = chain(
        *(
            each.values_list("position", flat=True)
            for each in (request.stack_entries, request.earlier_readings)
        )
    )
    discarded = (
        place
        for rejects in request.packages.values_list("rejects", flat=True)
        for place in (rejects or {}).get("discarded", ())
    )
    stacked, then = (
        pa.array([*readings, *discarded], pa.int64()),
        request.plan.flow.structure(request.source_name),
    )
    for rows in _as_read(context, request):
        if rows := rows.filter(pc.invert(pc.is_in(rows[POSITION], stacked))):
            yield _under(source, then, rows.drop_columns([RUN_AS] if RUN_AS in rows.column_names else []))


def _as_read(context: RunContext, request: LoadRequest) -> Iterator[pa.Table]:
    if request.has_files or not request.read:
        yield from staged_rows(request)
        return
    gone = f"Housekeeping has removed the records that request {request.pk} staged"
    if not request.reads_files:
        raise ExpiredError(f"{gone}.")
    changed = ExpiredError(f"{gone}, and its files have been moved or changed since.")
    listed = [] if request.mode == "delta" else list(request.packages.values_list("staged", flat=True))
    try:
        batches = reader_of(RunContext.of(request)).read(Bounds.of(request.bounds), MessageLog())
        for rows, file in zip_longest(cut(request.plan.flow, request.load_name, batches), listed):
            # Only a delta knows its files by their content. Any other request knows its packages' checksums.
            if request.mode != "delta" and (
                rows is None or file is None or storage().checksum(rows) != file["crc32"]
            ):
                raise changed
            yield rows
    except MessageError as error:
        raise changed from error


def _under(source: Structure, then: Structure, rows: pa.Table) -> pa.Table:
    names, is_text = earlier_names(then, source), DEFECT in rows.column_names
    columns = {name: rows[name] for name in rows.column_names if name not in then.names}
    for field in source:
        if (old := names.get(field.name)) is None or old not in rows.column_names:
            columns[field.name] = pa.repeat("", len(rows)) if is_text else empty_column(field.type, len(rows))
        elif is_text or (then[old].type == field.type and rows[old].type == arrow_type(field.type)):
            columns[field.name] = rows[old]
        else:
            columns[field.name] = widened(contiguous(rows[old]), field.type)
    return pa.table(columns).select([*source.names, *(name for name in columns if name not in source.names)])
