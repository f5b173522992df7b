"""The background task that makes a repair on trial, in a scratch folder."""

from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from etlapp.loads import warehouse
from etlapp.loads.contributions.netting import net
from etlapp.loads.dryruns.forecast.running import for_people
from etlapp.loads.error_stack.settled_entries import SettledEntries
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.locking import exclusive
from etlapp.loads.models import DataPackage
from etlapp.loads.models.requests import REPAIRS
from etlapp.loads.repairs.computing import repaired
from etlapp.loads.repairs.starting import Repair, planned
from etlapp.loads.requests import lifecycle, states
from etlapp.loads.steps.context import DryProgress, RunContext
from etlapp.loads.steps.outputs import as_deletions
from etlapp.loads.steps.publishing import output_without
from etlapp.loads.steps.reading import read_packages
from etlapp.loads.steps.runners import Runners
from etlapp.loads.steps.transformation import run_package
from etlcore.dryruns.forecast import into_destination, into_store
from etlcore.errors import LoadlightError
from etlcore.messages import MessageLog
from etlcore.stores.state import Output


def preview(run: RunningTask, repair: Repair) -> dict[str, Any]:
    with exclusive():
        request, plan = planned(repair)
        lifecycle.pin(request, plan)
    progress, log = DryProgress(source_version=request.source_version), MessageLog()
    context = replace(RunContext.of(request, run), progress=progress)
    if context.is_rebuild:
        _run_packages(run, context, progress, log)
    run.report(f"Trying it on {context.target_name}")
    outputs, name = _outputs(context, log), context.target_name
    if name in context.flow.stores:
        found = into_store(context.stores[name], [], outputs, run.folder)
    else:
        found = into_destination(warehouse.storage(), context.flow.structure(name), outputs, run.folder)
    said = [(each.kind, each.text) for each in log.findings.values()]
    said += [(each.kind, each.text) for each in log.kept if each.record is None]
    return asdict(for_people(found, context.flow.structure(name), context.stores)) | {
        "action": repair.action,
        "target": name,
        "records": asdict(progress.counts),
        "warnings": list(dict.fromkeys(text for kind, text in said if kind.type == "W")),
    }


def _run_packages(run: RunningTask, context: RunContext, progress: DryProgress, log: MessageLog) -> None:
    with closing(read_packages(context, log)) as packages, Runners(context) as runners:
        for number, staged in enumerate(packages, 1):
            run.report(f"Package {number:,}, {progress.counts.read:,} records so far")
            file = warehouse.storage().write_arrow(context.path(f"staged-{number}", ".arrows"), staged)
            package = DataPackage(number=number, staged=asdict(file))
            outcome = run_package(
                context, package, staged, SettledEntries(context), partial(runners.run, number=number)
            )
            package.counts = outcome.counts
            progress.packages.append(package)
            progress.counts += outcome.counts
            objection = states.objection_to(
                context.settings, progress.counts, is_rebuild=context.mode in REPAIRS
            )
            if outcome.rows is None or objection:
                errors = [message.text for message in outcome.log.kept if message.kind.type == "E"]
                causes = [*errors[:1], *([objection.text] if objection else [])]
                raise LoadlightError(f"The rebuild would turn red. {' '.join(causes)}")
            for finding in outcome.log.findings.values():
                log.report(finding)


def _outputs(context: RunContext, log: MessageLog) -> list[Output]:
    if context.mode in REPAIRS:
        found = repaired(context, log)
        return [found.output, *as_deletions(context, found.vanished, found.replaced)]
    results = output_without(context, HeldBack())
    netted = net(context, HeldBack(), results, log)
    return [netted.output or results, *as_deletions(context, netted.vanished, netted.replaced)]
