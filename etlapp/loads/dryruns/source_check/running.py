"""The background task of the extractor checker."""

from dataclasses import asdict
from typing import Any

from pydantic import ValidationError

from etlapp.loads.dryruns.source_check.starting import CheckSource
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.requests.journal import storable
from etlapp.loads.steps.context import RunContext, Start
from etlapp.loads.steps.reading import read_records
from etlapp.loads.warehouse import StoreReaders, present
from etlcore.definitions.flow import Flow
from etlcore.dryruns.source_check import Trial
from etlcore.messages import MessageLog
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.generic_delta import WindowBounds
from etlcore.transform.effect import effect_of

SHOWN_OF_A_KIND = 100


def check_source(run: RunningTask, arguments: CheckSource) -> dict[str, Any]:
    settings = arguments.settings
    context, source = _context(run, arguments), run.task.subject
    structure, pointers = context.flow.structure(source), context.start.pointers
    trial = Trial(context.flow, source, context.settings, settings.packages)
    trial.run(read_records(context, trial.log), run.report)
    (after, up_to), pointer = _window(context), context.progress.pointer_after
    return {
        "source": source,
        "mode": settings.mode,
        "load": settings.load,
        "light": "red" if trial.log.has("E") else "yellow" if trial.log.has("W") else "green",
        "is_whole": trial.is_whole,
        "has_failed": trial.log.has_error_on_no_record,
        "seconds": round(trial.seconds, 3),
        "packages": -(-trial.selected // settings.package_size),
        "records": {"selected": trial.selected, "rejected": trial.rejected, "filtered": trial.filtered},
        "delta_from": after,
        "delta_to": up_to,
        "pointer_before": pointers[-1].label if pointers else None,
        "pointer_after": pointer.label if pointer else None,
        "fields": [{"name": f.name, "type": str(f.type), "is_number": f.type.is_number} for f in structure],
        "rows": [asdict(row) for row in trial.rows],
        **messages_of(trial.log),
    }


def messages_of(log: MessageLog) -> dict[str, Any]:
    shown, counts = [], dict.fromkeys(log.counts, 0)
    for message in log.kept:
        counts[message.kind] += 1
        if counts[message.kind] <= SHOWN_OF_A_KIND:
            shown.append(message.kind._asdict() | {"text": storable(message.text), "line": message.line})
    return {"messages": shown, "more_messages": log.counts.total() - len(shown)}


def _window(context: RunContext) -> tuple[str | None, str | None]:
    try:
        window = WindowBounds.of(context.bounds)
    except ValidationError:  # Only a generic delta has one.
        return None, None
    return window.after, window.up_to


def _context(run: RunningTask, arguments: CheckSource) -> RunContext:
    name, settings, stores = run.task.subject, arguments.settings, present()
    flow = stores.flow.overlaid(Flow(sources={name: arguments.source}))
    pointers, goes_back = arguments.pointers, settings.mode == "repeat" and not settings.pointer
    start = Start(
        settings.mode,
        pointers[:-1] if goes_back else pointers,
        list(map(Replacement.parse, arguments.replacements)),
        reached=pointers[-1] if goes_back else None,
        accumulates=bool(settings.load) and effect_of(stores.flow, settings.load).accumulates,
    )
    return RunContext.of_source(run, StoreReaders(flow, stores.as_of), name, settings.as_load(flow), start)
