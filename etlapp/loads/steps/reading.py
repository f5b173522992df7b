"""Reading a run's source and cutting it into packages, for requests and dry runs alike."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import pyarrow as pa

from etlapp.loads.contributions.reading.reader import ReworkingReader
from etlapp.loads.models.notes import Notes
from etlapp.loads.models.requests import REBUILD, REPOST
from etlapp.loads.repairs.history import reads_source
from etlapp.loads.repairs.keeping_out.intervals import without_taken_out
from etlapp.loads.repairs.rebuilding.reading import RebuildReader
from etlapp.loads.steps.addresses import present_addresses
from etlapp.loads.steps.context import DryProgress, RunContext
from etlapp.loads.steps.cutting import cut
from etlapp.loads.steps.readers import reader_of
from etlapp.loads.steps.safeguards.files.noted_habits import earlier_habits
from etlapp.loads.steps.safeguards.files.read_files import noting_files
from etlapp.loads.warehouse import storage
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.publishing.contributions.shapes import keeps_contributions
from etlcore.remedies import parse_remedy, remedy_content
from etlcore.sources.reading import Reader
from etlcore.sources.scope import Bounds
from etlcore.sources.stores.scope import StoreBounds


def read_packages(
    context: RunContext,
    log: MessageLog,
    most: int | None = None,
    substitute: Iterable[pa.Table] | None = None,
) -> Generator[pa.Table]:
    """Of the first `most` records, or of all. Raises MessageError where the source fails.

    A dry run may bring a `substitute` for what the source would deliver.
    """
    with closing(read_records(context, log)) as records:
        batches = noting_files(context, records) if substitute is None else substitute
        yield from cut(context.flow, context.load_name, _first(context, batches, most))


def read_records(context: RunContext, log: MessageLog) -> Generator[pa.Table]:
    """In the batches in which the source delivers them."""
    if (staged := context.notes.to_cut) is not None:
        yield from (storage().read_arrow(file.path) for file in staged)
        return
    reader, log.earlier_habits = _reader(context), earlier_habits(context)
    with context.stopping(getattr(reader, "kill", lambda: None)):
        try:
            bounds = _bounds(context, reader, log)
            yield from without_taken_out(context, bounds, reader.read(bounds, log), log)
        finally:
            getattr(reader, "close", lambda log: None)(log)


def _reader(context: RunContext) -> Reader:
    if context.mode == REBUILD:
        return RebuildReader(context)
    goes_on = context.pointer_before or (context.mode == REPOST and context.pointer)
    if goes_on and not context.is_without_data and keeps_contributions(context.flow, context.load_name):
        return ReworkingReader(context)
    return reader_of(context)


def _first(context: RunContext, batches: Iterable[pa.Table], room: int | None) -> Iterator[pa.Table]:
    for batch in batches:
        if room is not None and batch.num_rows > room:
            yield batch.slice(0, room)
            return
        room = None if room is None else room - batch.num_rows
        yield batch
    if isinstance(context.progress, DryProgress):
        context.progress.is_extracted = True


def _bounds(context: RunContext, reader: Reader, log: MessageLog) -> Bounds:
    """Fixed by the first attempt, with the messages that came with them."""
    bounds = context.bounds
    if bounds is None:
        scope = reader.scope(log)
        bounds = Bounds() | scope.bounds | _said(log)
        if (
            not context.is_dry_run
            and context.mode == "delta"
            and (found := present_addresses(context.request))
        ):
            bounds |= Notes(addresses=found)
        with context.noting() as progress:
            progress.bounds, progress.pointer_after = bounds, scope.pointer
            if context.source_store_id and (context.mode != REBUILD or reads_source(progress)):
                progress.source_version = StoreBounds.of(scope.bounds).version
    else:
        for kind, id_, number, text, *remedies in context.notes.messages:
            log.add(
                Message(MessageKind(kind, id_, number), text, remedies=tuple(map(parse_remedy, remedies)))
            )
        for finding in context.notes.findings:
            log.report(finding)
    return bounds


def _said(log: MessageLog) -> Notes:
    findings = list(log.findings.values())
    counted = {finding.text for finding in findings}
    others = (message for message in log.kept if message.text not in counted)
    messages = [[*each.kind, each.text, *map(remedy_content, each.remedies)] for each in others]
    return Notes(messages=messages, findings=findings)
