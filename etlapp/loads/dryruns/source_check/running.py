"""The background task of the extractor checker."""

from dataclasses import asdict
from typing import Any

from etlapp.loads.dryruns.source_check.starting import CheckSettings
from etlapp.loads.jobs.background import Run
from etlapp.loads.requests.journal import storable
from etlapp.loads.steps.safeguards.files.noted_habits import present_habits
from etlapp.loads.warehouse import present
from etlapp.modeling.allowed_paths import check_for
from etlapp.modeling.connections import database_of
from etlcore.definitions.flow import Flow
from etlcore.dryruns.source_check import Trial
from etlcore.messages import MessageLog
from etlcore.publishing.effect import effect_of
from etlcore.sources.files.choosing.replaced_files import Replacement
from etlcore.sources.kinds import reader_for
from etlcore.sources.reading import Extraction

SHOWN_OF_A_KIND = 100


def check_source(run: Run) -> dict[str, Any]:
    settings = CheckSettings.model_validate(run.task.arguments["settings"])
    extraction = _extraction(run.task.subject, run.task.arguments, settings)
    reader = reader_for(extraction)
    run.on_loss = getattr(reader, "kill", run.on_loss)
    trial = Trial(extraction, settings.packages)
    trial.log.earlier_habits = present_habits(extraction.source)
    trial.run(reader, run.report)
    bounds, pointer = (trial.scope.bounds, trial.scope.pointer) if trial.scope else ({}, None)
    return {
        "source": extraction.source,
        "mode": extraction.update_mode,
        "load": settings.load,
        "light": "red" if trial.log.has("E") else "yellow" if trial.log.has("W") else "green",
        "is_whole": trial.is_whole,
        "has_failed": trial.log.has_error_on_no_record,
        "seconds": round(trial.seconds, 3),
        "packages": -(-trial.selected // settings.package_size),
        "records": {"selected": trial.selected, "rejected": trial.rejected, "filtered": trial.filtered},
        "delta_from": bounds.get("after") if isinstance(bounds.get("after"), str) else None,
        "delta_to": bounds.get("up_to") if isinstance(bounds.get("up_to"), str) else None,
        "pointer_before": extraction.pointers[-1].get("label") if extraction.pointers else None,
        "pointer_after": pointer.get("label") if pointer else None,
        "fields": [
            {"name": f.name, "type": str(f.type), "is_number": f.type.is_number} for f in extraction.structure
        ],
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


def _extraction(name: str, arguments: dict[str, Any], settings: CheckSettings) -> Extraction:
    stores, pointers = present(), arguments["pointers"]
    flow = stores.flow.overlaid(Flow.model_validate({"sources": {name: arguments["source"]}}))
    goes_back = settings.mode == "repeat" and not settings.pointer
    return Extraction(
        flow,
        settings.as_load(flow),
        name,
        settings.mode,
        pointers=pointers[:-1] if goes_back else pointers,
        replacements=list(map(Replacement.parse, arguments.get("replacements", ()))),
        reached=pointers[-1] if goes_back else None,
        accumulates=bool(settings.load) and effect_of(stores.flow, settings.load).accumulates,
        database=database_of(flow, flow.sources[name]),
        check_file=check_for("sources", flow.sources[name]),
        is_trial=True,
        stores=stores,
    )
