"""The job that takes one package from its staged file to its result file."""

from collections.abc import Callable
from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.booked.rejections import sparing_booked
from etlapp.loads.error_stack.settled_entries import SettledEntries
from etlapp.loads.jobs.leases import Lease
from etlapp.loads.models import DataPackage, Light, LoadRequest, Phase
from etlapp.loads.requests import journal, packages, states
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.cutting import runs_as
from etlapp.loads.steps.outputs import write_rows
from etlapp.loads.steps.runners import runner_for, ties_records
from etlapp.loads.warehouse import storage
from etlcore.fields import POSITION
from etlcore.following.files import write_lookups
from etlcore.publishing.contributions.files import IS_LATEST
from etlcore.publishing.rejects import rejects_of
from etlcore.transform.package import PackageOutcome


def transform(lease: Lease) -> None:
    pinned, package = lease.job.request, lease.job.package
    assert package is not None
    context = RunContext.of(pinned, lease)
    read, settled = storage().read_arrow(package.staged["path"]), SettledEntries(context)
    with runner_for(context, runs_as(read)) as runner:
        lease.on_loss, ties = runner.kill, ties_records(context, read)
        outcome = run_package(
            context, package, read, settled, lambda rows: runner.run(rows, package.number, ties=ties)
        )
        package.state, package.light = outcome.status, _light(pinned, package, outcome)
        package.printed = journal.storable(outcome.printed)
        with lease.committing() as request:
            journal.record(request, Phase.PACKAGE, outcome.log, package)
            settled.note_in(request)
            packages.end(request, package, outcome.counts)
            states.advance(request)
            lease.on_loss = lambda: None


def run_package(
    context: RunContext,
    package: DataPackage,
    read: pa.Table,
    settled: SettledEntries,
    run: Callable[[pa.Table], PackageOutcome],
) -> PackageOutcome:
    """Writes the package's files and names them in it. It saves nothing, so a simulation calls it too."""
    staged, outcome = settled.run(read, sparing_booked(context, run))
    if staged is not read:
        path = context.path(f"corrected-staged-{package.number}", ".arrows")
        package.staged = asdict(storage().write_arrow(path, staged))
    if outcome.rows is not None and outcome.log.rejections and context.settings.on_error != "fail":
        path = context.path(f"rejects-{package.number}", ".arrows")
        package.rejects = asdict(storage().write_arrow(path, rejects_of(staged, outcome.log.rejections)))
        if unstacked := sorted({*settled.discarded, *_overtaken(staged, outcome)}):
            package.rejects[packages.DISCARDED] = unstacked
    rows = outcome.rows
    package.result = write_rows(context, f"result-{package.number}", rows).content() if rows else None
    stem, asked = context.path(f"lookups-{package.number}"), () if rows is None else outcome.lookups
    lookups = write_lookups(storage(), stem, context.number, asked, staged)
    package.lookups, package.relates = [file.content() for file in lookups], outcome.relates
    package.steps = [asdict(step) for step in outcome.steps]
    return outcome


def _overtaken(staged: pa.Table, outcome: PackageOutcome) -> list[int]:
    """The positions of rejected states that a later one of the same request replaces. They need no repost."""
    if IS_LATEST not in staged.column_names:
        return []
    rejected = staged.take([record - 1 for record in outcome.log.rejections])
    return rejected[POSITION].filter(pc.invert(rejected[IS_LATEST])).to_pylist()


def _light(request: LoadRequest, package: DataPackage, outcome: PackageOutcome) -> Light:
    on_error = request.settings.on_error
    if outcome.status != DataPackage.State.DONE or (outcome.counts.rejected and on_error == "fail"):
        return Light.RED
    needs_review = outcome.counts.rejected > packages.discarded_in(package) and on_error == "review"
    return Light.YELLOW if needs_review or outcome.log.has("W") else Light.GREEN
