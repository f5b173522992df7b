"""The one job that reads a request's source. Each package can be transformed as soon as it is staged."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter

from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import LoadRequest, Phase, State
from etlapp.loads.requests import journal, packages, states
from etlapp.loads.requests.growth.columns import tell_of_columns
from etlapp.loads.requests.restaging import TO_CUT
from etlapp.loads.steps.addresses import ADDRESSES, present_addresses
from etlapp.loads.steps.readers import reader_of
from etlapp.loads.steps.safeguards.files.noted_habits import earlier_habits, note_habits
from etlapp.loads.steps.safeguards.files.read_files import noting_files
from etlapp.loads.steps.safeguards.files.unread_sheets import note_workbooks
from etlapp.loads.warehouse import storage
from etlcore.messages import AbortError, Finding, Message, MessageError, MessageKind, MessageLog
from etlcore.remedies import parse_remedy, remedy_content
from etlcore.sources.reading import Reader
from etlcore.staging.cutting import cut_packages, numbered
from etlcore.staging.grouping import cut_by_key

_FINDINGS = TypeAdapter(list[Finding])


def extract(lease: Lease) -> None:
    if lease.job.attempt > 1:
        # A cursor cannot be resumed, so the interrupted attempt counts for nothing.
        with lease.committing(ends_job=False) as request:
            packages.discard_all(request, keeps_messages=TO_CUT in (request.bounds or {}))
    log = MessageLog()
    log.workbooks, log.earlier_habits = [], earlier_habits(lease.job.request)
    try:
        _stage(lease, log)
    except MessageError as error:
        tell_of_columns(lease, log, is_whole=False)
        with lease.committing() as request:
            journal.record(request, Phase.EXTRACTION, log)
            journal.note(request, Phase.EXTRACTION, error.message)
            states.stop(request, State.TERMINATED if isinstance(error, AbortError) else State.FAILED)
        return
    tell_of_columns(lease, log, is_whole=True)
    with lease.committing() as request:
        journal.record(request, Phase.EXTRACTION, log)
        if request.bounds and request.bounds.pop(TO_CUT, None) is not None:
            request.save(update_fields=["bounds"])
        note_workbooks(request, log)
        note_habits(request, log.habits)
        states.end_extraction(request)


def _stage(lease: Lease, log: MessageLog) -> None:
    with closing(_read(lease, log)) as batches:
        for number, rows in enumerate(_cut(lease.job.request, numbered(noting_files(lease, batches))), 1):
            staged = storage().write_arrow(lease.path(f"staged-{number}", ".arrows"), rows)
            with lease.committing(ends_job=False) as request:
                packages.add(request, asdict(staged), staged.rows)


def _bounds(lease: Lease, reader: Reader, log: MessageLog) -> dict[str, Any]:
    """Fixed by the first attempt, with the messages that came with them."""
    bounds = lease.job.request.bounds
    if bounds is None:
        scope = reader.scope(log)
        bounds = scope.bounds | _said(log)
        if lease.job.request.mode == "delta" and (addresses := present_addresses(lease.job.request)):
            bounds[ADDRESSES] = addresses
        with lease.committing(ends_job=False) as request:
            request.bounds, request.pointer_after = bounds, scope.pointer
            if request.source_store_id:
                request.source_version = bounds["version"]
            request.save()
    else:
        for kind, id_, number, text, *remedies in bounds["messages"]:
            log.add(
                Message(MessageKind(kind, id_, number), text, remedies=tuple(map(parse_remedy, remedies)))
            )
        for finding in _FINDINGS.validate_python(bounds.get("findings", [])):
            log.report(finding)
    return bounds


def _said(log: MessageLog) -> dict[str, Any]:
    findings = list(log.findings.values())
    counted = {finding.text for finding in findings}
    others = (message for message in log.kept if message.text not in counted)
    return {
        "messages": [[*each.kind, each.text, *map(remedy_content, each.remedies)] for each in others],
        "findings": _FINDINGS.dump_python(findings, mode="json"),
    }


def _read(lease: Lease, log: MessageLog) -> Generator[pa.Table]:
    request = lease.job.request
    if (staged := (request.bounds or {}).get(TO_CUT)) is not None:
        yield from (storage().read_arrow(file["path"]) for file in staged)
        return
    reader = reader_of(request)
    lease.on_loss = getattr(reader, "kill", lease.on_loss)
    yield from reader.read(_bounds(lease, reader, log), log)


def _cut(request: LoadRequest, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    load, source = request.settings, request.plan.flow.structure(request.source_name)
    if load.semantic_key:
        return cut_by_key(batches, [source[name] for name in load.semantic_key], load.package_size, storage())
    return cut_packages(batches, load.package_size)
