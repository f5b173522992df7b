"""Which earlier rows a snapshot replaces: those that its load made of records inside its filter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

import pyarrow as pa

from etlapp.loads.models import LoadRequest
from etlapp.loads.models.requests import REPOST
from etlapp.loads.repairs.covering import Share, note_others, own_selections, shares
from etlapp.loads.repairs.effects import Repaired, as_edit
from etlapp.loads.repairs.history import Standing, standing_of
from etlapp.loads.repairs.records import ExpiredError, records_of
from etlapp.loads.repairs.rereading.changes import has_passed_over
from etlapp.loads.repairs.rereading.files import SameFiles
from etlapp.loads.repairs.rewriting import Rewriter
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import rows_writer
from etlapp.loads.steps.safeguards.keys.key_history import KeyReader
from etlapp.loads.warehouse import storage
from etlcore.definitions.identity import earlier_names
from etlcore.errors import LoadlightError
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.publishing.keys.written import IS_THERE, Written, select_keys
from etlcore.publishing.repairs.overlaps import outside_all, overlap
from etlcore.publishing.repairs.removals import Selections
from etlcore.publishing.snapshot_deletions import KEYS_DELETED, deletion_rows
from etlcore.remedies import Setting
from etlcore.storage.duckdb_connection import connect, quote_all, stream
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import Output, ResultFile

MANY_KEYS_DELETED = MessageKind("W", "SNAPSHOT", 2)
SOURCE_EMPTY = MessageKind("W", "SNAPSHOT", 3)
NOTHING_DELETED = MessageKind("W", "SNAPSHOT", 4)


def replaced_shares(
    context: RunContext, with_covered: bool = False
) -> Iterator[tuple[Share, Standing | None]]:
    """Each earlier request with what remains of it, or None if it has no record inside the filter."""
    source, selections = context.flow.structure(context.source_name), own_selections(context)
    rewriter = Rewriter(context)
    for share in shares(context, with_covered):
        how = "inside" if share.is_covered else overlap(source, share.own, selections)
        if how == "apart":
            yield share, None
        elif how == "inside":
            yield share, rewriter.rewritten(share.request)
        else:
            share.require_fields(source, with_own=False)
            records = _records(context, share.request, selections)
            try:
                staying = (outside_all(rows, source, [selections, *share.covers]) for rows in records)
                yield share, rewriter.rewritten(share.request, staying)
            except ExpiredError as error:
                raise LoadlightError(
                    f"Request {share.request.pk} had another filter, and it is not known which of its "
                    f"rows lie inside this one. {error} Run a snapshot with that request's filter first, "
                    "or one without a filter."
                ) from error


def _records(
    context: RunContext, request: LoadRequest, selections: Sequence[Selections]
) -> Iterator[pa.Table]:
    """With the filter's fields, which the source may have gained since. Taken as empty, they would not pass.

    A keyed target loses nothing by that, as the snapshot overwrites those rows.
    """
    source = context.flow.structure(context.source_name)
    filtered = {source[name].name for each in selections for name in each}
    had = earlier_names(request.plan.flow.structure(request.source_name), source)
    gained = [name for name in filtered if name not in had]
    files = SameFiles(context, request, [name for name in source.names if name not in filtered])
    may_have = all(has_passed_over(request, source[name]) is not False for name in gained)
    if gained and may_have and request.mode != REPOST and not files.obstacle:
        yield from files.records(MessageLog())
    elif gained and not context.flow.target(context.target_name).is_keyed:
        raise ExpiredError(f"It has not read {', '.join(sorted(gained))}.")
    else:
        yield from records_of(context, request, source)


def into_adding_store(context: RunContext, rows: Output, log: MessageLog) -> Repaired:
    found = [(share, rest) for share, rest in replaced_shares(context) if rest]
    note_others(context)
    repaired = as_edit(context, {share.request.pk: rest for share, rest in found}, rows)
    check_losses(context, [(share.request, rest) for share, rest in found], rows, log)
    if context.counts.rejected and found:
        text = (
            f"This snapshot replaces its load's earlier rows, so {context.target_name} would lack the "
            "rejected records until they are reposted. Correct the source and run it again, or set the "
            "request green."
        )
        log.add(Message(NOTHING_DELETED, text))
    return repaired


def check_losses(
    context: RunContext, replaced: Sequence[tuple[LoadRequest, Standing]], rows: Output, log: MessageLog
) -> None:
    """Rows have no key here, so only their number tells whether a delivery may be incomplete."""
    sizes = [
        _size(request) - sum(f.rows for each in rest.outputs or () for f in each.files)
        for request, rest in replaced
    ]
    before, limit = max(sizes, default=0), context.settings.max_deleted_percent
    lost = before - sum(file.rows for file in rows.files) - context.counts.rejected
    effect = "Setting the request green replaces them. If the delivery is incomplete, set it red."
    if before and not context.counts.read:
        log.report(
            Finding(
                SOURCE_EMPTY,
                "The source is empty, and the load's earlier rows would go",
                before,
                "row",
                advice=effect,
            )
        )
    elif lost * 100 > before * limit:
        share = ceil(lost * 10 / before) * 10
        remedy = Setting(
            f"Let this load lose up to {share}% of its rows",
            ("loads", context.load_name, "max_deleted_percent"),
            share,
        )
        advice = (
            f"It brings {before - lost:,} rows in place of {before:,}, which loses more than {limit}%. "
            f"{effect}"
        )
        log.report(
            Finding(
                MANY_KEYS_DELETED,
                "The source has lost unusually many records",
                lost,
                "row",
                advice=advice,
                remedies=(remedy,),
            )
        )
    elif total := sum(sizes):
        log.add(Message(KEYS_DELETED, f"It replaces {total:,} rows that this load wrote before."))


def _size(request: LoadRequest) -> int:
    outputs = standing_of(request).outputs
    return (
        request.written if outputs is None else sum(file.rows for each in outputs[:1] for file in each.files)
    )


def keys_outside(context: RunContext) -> list[ResultFile] | None:
    """For a keyed target, the keys that the load last wrote from records outside the filter, if any."""
    if not note_others(context):
        return None
    reader, history = KeyReader(context), list[Written]()
    # A key counts under an odd number where its record lies outside.
    for share, rest in replaced_shares(context):
        if written := reader.written(share.request):
            number = 2 * share.request.pk
            history.append(_numbered(written, number + (rest is None)))
            history += (
                [Written(number + 1, written.names, each.files) for each in (rest.outputs or ())]
                if rest
                else []
            )
    write, key = rows_writer(context, f"outside-{context.number}"), quote_all(reader.target.key)
    sql = (
        f"SELECT {key} FROM ({select_keys(storage(), reader.target, history)}) WHERE {IS_THERE} AND "
        f"{REQUEST} % 2 = 1"
    )
    with connect(storage()) as database:
        return [write(deletion_rows(keys, reader.target)) for keys in stream(database, sql)] or None


def _numbered(written: Written, number: int) -> Written:
    """Key files and reposts name requests of their own, which must not count here."""
    return replace(written, request=number, origins={}, is_renumbered=True)
