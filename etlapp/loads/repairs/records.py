"""The records that an earlier request has loaded: as it staged them, or from its unchanged files."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import QuerySet

from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.error_stack.own_filters import under_own_filters
from etlapp.loads.models import Light, LoadRequest, StackEntry
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.history import Standing
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.staged import staged_rows
from etlapp.loads.warehouse import storage
from etlapp.modeling.allowed_paths import check_for
from etlcore.columns import arrow_type, contiguous, empty_column
from etlcore.definitions.flow import Flow
from etlcore.definitions.identity import earlier_names
from etlcore.errors import LoadlightError
from etlcore.fields import DEFECT, POSITION, Structure
from etlcore.messages import MessageError, MessageLog
from etlcore.publishing.contributions.files import RUN_AS
from etlcore.sources.kinds import reader_for
from etlcore.sources.reading import Extraction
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
    """As they were read, under the fields of `source`, and without those that went to the error stack."""
    then = request.plan.flow.structure(request.source_name)
    if request.mode == REPOST:
        is_present = request.load_id == context.load_id and source == context.flow.structure(
            context.source_name
        )
        stack, entries = Stack.of(context if is_present else request), reposted_by(request)
        for rows in under_own_filters(stack, entries, stack.as_staged(entries), request):
            yield rows if is_present else under(source, then, rows)
        return
    for rows in unstacked(request, as_read(request)):
        yield under(source, then, rows.drop_columns([RUN_AS] if RUN_AS in rows.column_names else []))


def reposted_by(repost: LoadRequest) -> QuerySet[StackEntry]:
    return repost.taken_entries.filter(load=repost.load_id, request__state__in=Light.GREEN.states)


def unstacked(request: LoadRequest, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    readings = (request.stack_entries, request.earlier_readings)
    places = [place for each in readings for place in each.values_list("position", flat=True)]
    for rejects in request.packages.values_list("rejects", flat=True):
        places += (rejects or {}).get("discarded", ())
    stacked = pa.array(places, pa.int64())
    return filter(len, (rows.filter(pc.invert(pc.is_in(rows[POSITION], stacked))) for rows in batches))


def as_read(request: LoadRequest) -> Iterator[pa.Table]:
    if request.has_files or not request.read:
        return staged_rows(request)
    if not request.reads_files:
        raise ExpiredError(f"Housekeeping has removed the records that request {request.pk} staged.")
    return from_files(request, Bounds.of(request.bounds))


def from_files(request: LoadRequest, bounds: Bounds) -> Iterator[pa.Table]:
    """Its packages, made again under its own definitions."""
    changed = ExpiredError(
        f"Housekeeping has removed the records that request {request.pk} staged, and its files have been "
        "moved or changed since."
    )
    flow = request.plan.flow
    listed = [] if request.mode == "delta" else list(request.packages.values_list("staged", flat=True))
    try:
        batches = read_files(request, flow, request.load_name, bounds, MessageLog())
        for rows, file in zip_longest(cut(flow, request.load_name, batches), listed):
            # Only a delta knows its files by their content. Any other request knows its packages' checksums.
            if request.mode != "delta" and (
                rows is None or file is None or storage().checksum(rows) != file["crc32"]
            ):
                raise changed
            yield rows
    except MessageError as error:
        raise changed from error


def read_files(
    request: LoadRequest, flow: Flow, load: str, bounds: Bounds, log: MessageLog
) -> Iterator[pa.Table]:
    extraction = Extraction(
        flow,
        flow.loads[load],
        flow.ends_of(load)[0],
        "full",
        file=Path(request.file) if request.file else None,
        check_file=check_for("sources", request.plan.flow.sources[request.source_name]),
        is_trial=True,
        load_name=load,
    )
    return reader_for(extraction).read(bounds, log)


def under(source: Structure, then: Structure, rows: pa.Table) -> pa.Table:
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
