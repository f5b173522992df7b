"""The background task that makes a repair on trial, in a scratch folder."""

from contextlib import closing
from dataclasses import asdict, replace
from decimal import Decimal
from functools import partial
from typing import Any

from etlapp.loads import warehouse
from etlapp.loads.contributions.netting.nets import net
from etlapp.loads.dryruns.forecast.running import for_people
from etlapp.loads.error_stack.settled_entries import SettledEntries
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.locking import exclusive
from etlapp.loads.models import DataPackage
from etlapp.loads.models.requests import REMOVE, REPAIRS
from etlapp.loads.repairs.bases import basis_of, files_basis_of
from etlapp.loads.repairs.computing import repaired
from etlapp.loads.repairs.removing import lost_rebuilds
from etlapp.loads.repairs.starting import Repair, planned
from etlapp.loads.requests import lifecycle, states
from etlapp.loads.steps.context import DryProgress, RunContext
from etlapp.loads.steps.outputs import as_deletions
from etlapp.loads.steps.publishing import output_without
from etlapp.loads.steps.reading import read_packages
from etlapp.loads.steps.runners import Runners
from etlapp.loads.steps.transformation import run_package
from etlapp.modeling import catalog
from etlcore.casting import as_text
from etlcore.dryruns.changed_rows import CHANGE, IS_AFTER, first_changed_rows
from etlcore.dryruns.forecast import Trial, into_destination, tried_on
from etlcore.errors import LoadlightError
from etlcore.formulas.reference.amounts import AmountWriter
from etlcore.messages import MessageLog
from etlcore.stores.state import Output

ROWS_SHOWN = 10
WARNINGS_SHOWN = 10
LONGEST_VALUE = 200


def preview(run: RunningTask, repair: Repair) -> dict[str, Any]:
    files = files_basis_of(repair.load)
    with exclusive():
        request, plan = planned(repair)
        lifecycle.pin(request, plan)
        basis = [basis_of(repair.definition), files]
    progress, log = DryProgress(source_version=request.source_version), MessageLog()
    context = replace(RunContext.of(request, run), progress=progress)
    warnings = _run_packages(run, context, progress, log) if context.is_rebuild else []
    warnings += lost_rebuilds(context) if context.mode == REMOVE else []
    run.report(f"Trying it on {context.target_name}")
    outputs, name, examples = _outputs(context, log), context.target_name, []
    if name in context.flow.stores:
        trial = tried_on(context.stores[name], [], outputs, run.folder)
        found, examples = trial.forecast, _examples(context, trial)
    else:
        found = into_destination(warehouse.storage(), context.flow.structure(name), outputs, run.folder)
    said = [(each.kind, each.text) for each in log.findings.values()]
    said += [(each.kind, each.text) for each in log.kept if each.record is None]
    warnings = [*(text for kind, text in said if kind.type == "W"), *warnings]
    return asdict(for_people(found, context.flow.structure(name), context.stores)) | {
        "action": repair.action,
        "target": name,
        "records": asdict(progress.counts),
        "warnings": list(dict.fromkeys(warnings))[:WARNINGS_SHOWN],
        "key_figures": list(context.flow.structure(name).key_figures),
        "examples": examples,
        "loads_behind": _loads_behind(name),
        "basis": basis,
    }


def _examples(context: RunContext, trial: Trial) -> list[dict[str, dict[str, str] | None]]:
    """The first rows that change, each `before` and `after`. One that goes or is new lacks a side."""
    rows, target = first_changed_rows(trial.before, trial.after, ROWS_SHOWN), trial.before.structure
    amounts = AmountWriter(context.stores["TCURX"].read())
    names = [name for name in rows.column_names if name not in (CHANGE, IS_AFTER)]
    texts = {name: as_text(rows[name]).to_pylist() for name in names}
    found: dict[int, dict[str, dict[str, str] | None]] = {}
    for index, (change, is_after) in enumerate(zip(rows[CHANGE], rows[IS_AFTER], strict=True)):
        row = {name: (texts[name][index] or "")[:LONGEST_VALUE] for name in names}
        for name in target.key_figures:
            if (value := rows[name][index].as_py()) is not None:
                currency = target.find(target[name].currency)
                grouped = f"{value:,f}" if isinstance(value, Decimal) else f"{value:,}"
                row[name] = amounts.trimmed(grouped, row[currency.name] if currency else "")
        sides = found.setdefault(change.as_py(), {"before": None, "after": None})
        sides["after" if is_after.as_py() else "before"] = row
    return list(found.values())


def _loads_behind(store: str) -> list[dict[str, str]]:
    flow = catalog.active_flow()
    reading = (name for name in sorted(flow.loads) if flow.ends_of(name)[0] == store)
    return [{"load": name, "mode": flow.loads[name].mode} for name in reading]


def _run_packages(run: RunningTask, context: RunContext, progress: DryProgress, log: MessageLog) -> list[str]:
    """Gives the first warnings on single records."""
    warnings: list[str] = []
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
            if len(warnings) < WARNINGS_SHOWN:
                warnings += dict.fromkeys(each.text for each in outcome.log.kept if each.kind.type == "W")
    return warnings


def _outputs(context: RunContext, log: MessageLog) -> list[Output]:
    if context.mode in REPAIRS:
        found = repaired(context, log)
        return [found.output, *as_deletions(context, found.vanished, found.replaced)]
    results = output_without(context, HeldBack())
    netted = net(context, HeldBack(), results, log)
    return [netted.output or results, *as_deletions(context, netted.vanished, netted.replaced)]
