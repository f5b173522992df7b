"""The one job that reads a request's source. Each package can be transformed as soon as it is staged."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from etlapp.loads import journal, packages, states
from etlapp.loads.leases import Lease
from etlapp.loads.models import LoadRequest, Phase
from etlapp.loads.warehouse import storage
from etlcore.messages import MessageError, MessageLog
from etlcore.sources.reading import read_source
from etlcore.staging import cut_packages, numbered


def extract(lease: Lease) -> None:
    if lease.job.attempt > 1:
        # A cursor cannot be resumed, so the interrupted attempt counts for nothing.
        with lease.committing(ends_job=False) as request:
            packages.discard_all(request)
    log = MessageLog()
    try:
        _stage(lease, log)
    except MessageError as error:
        with lease.committing() as request:
            journal.record(request, Phase.EXTRACTION, log)
            states.fail(request, Phase.EXTRACTION, error.message)
        return
    with lease.committing() as request:
        journal.record(request, Phase.EXTRACTION, log)
        states.end_extraction(request)


def _stage(lease: Lease, log: MessageLog) -> None:
    with closing(_read(lease.job.request, log)) as batches:
        cut = cut_packages(numbered(batches), lease.job.request.settings.package_size)
        for number, rows in enumerate(cut, 1):
            staged = storage().write_arrow(lease.path(f"staged-{number}", ".arrows"), rows)
            with lease.committing(ends_job=False) as request:
                packages.add(request, asdict(staged), staged.rows)


def _read(request: LoadRequest, log: MessageLog) -> Generator[pa.Table]:
    flow, name = request.plan.flow, request.source_name
    paths = [Path(request.file)] if request.file else None
    yield from read_source(flow.sources[name], flow.structure(name), log, paths)
