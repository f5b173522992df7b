"""The one job that reads a request's source. Each package can be transformed as soon as it is staged."""

from contextlib import closing
from dataclasses import asdict

from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import Phase, State
from etlapp.loads.models.notes import Notes
from etlapp.loads.requests import journal, packages, states
from etlapp.loads.requests.growth.columns import note_other_columns, tell_of_columns
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.reading import read_packages
from etlapp.loads.steps.safeguards.files.noted_habits import note_habits
from etlapp.loads.steps.safeguards.files.unread_sheets import note_workbooks
from etlapp.loads.warehouse import storage
from etlcore.messages import AbortError, MessageError, MessageLog


def extract(lease: Lease) -> None:
    if lease.job.attempt > 1:
        # A cursor cannot be resumed, so the interrupted attempt counts for nothing.
        with lease.committing(ends_job=False) as request:
            packages.discard_all(request, keeps_messages=request.notes.to_cut is not None)
    log = MessageLog()
    log.workbooks = []
    try:
        _stage(lease, RunContext.of(lease.job.request, lease), log)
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
        if request.bounds and request.notes.to_cut is not None:
            request.bounds = request.bounds.without(Notes.key(lambda notes: notes.to_cut))
            request.save(update_fields=["bounds"])
        note_workbooks(request, log)
        note_other_columns(request, log)
        note_habits(request, log.habits)
        states.end_extraction(request)


def _stage(lease: Lease, context: RunContext, log: MessageLog) -> None:
    with closing(read_packages(context, log)) as cut:
        for number, rows in enumerate(cut, 1):
            staged = storage().write_arrow(context.path(f"staged-{number}", ".arrows"), rows)
            with lease.committing(ends_job=False) as request:
                packages.add(request, asdict(staged), staged.rows)
