"""The background task that publishes a held request on trial, into a scratch folder."""

from dataclasses import asdict, replace
from typing import Any

from etlapp.loads import warehouse
from etlapp.loads.dryruns.forecast import starting
from etlapp.loads.jobs import background
from etlapp.loads.models import Light, LoadRequest, State
from etlapp.loads.repairs.covering import selections_of
from etlapp.loads.requests import lifecycle
from etlapp.loads.steps.context import RunContext
from etlapp.loads.steps.outputs import outputs_of
from etlapp.loads.steps.publishing import check_on_trial
from etlapp.loads.steps.safeguards.keys.key_changes import changes_keys, key_moves
from etlcore.dryruns.forecast import Forecast, into_destination, into_store
from etlcore.errors import LoadlightError
from etlcore.fields import Structure
from etlcore.formulas.reference.amounts import AmountWriter
from etlcore.messages import MessageError
from etlcore.publishing.repairs.overlaps import overlap
from etlcore.stores.state import Edit, Output


def forecast(run: background.RunningTask, arguments: starting.MakeForecast) -> dict[str, Any]:
    request, stores = lifecycle.find_request(arguments.request), warehouse.present()
    if not request.is_open:
        raise LoadlightError(f"{request} has been decided meanwhile.")
    ahead = list(starting.ahead_of(request))
    ready = [each for each in ahead if each.technical_light != Light.RUNNING]
    line = {
        "assumes": [each.pk for each in ready],
        "leaves_out": [each.pk for each in ahead if each not in ready],
    }
    try:
        *before, own = _checked(run, [*ready, request])
        run.report("Publishing on trial")
        return line | asdict(
            for_people(
                _try(RunContext.of(request, run), stores, before, own, run.folder),
                request.flow.structure(request.target.name),
                stores,
            )
        )
    except MessageError as error:
        return line | {"failure": error.message.text}


def for_people(found: Forecast, target: Structure, stores: warehouse.StoreReaders) -> Forecast:
    amounts = AmountWriter(stores["TCURX"].read())
    movements = []
    for each in found.movements:
        currency = each.unit if getattr(target.find(each.field), "currency", "") else ""
        before, change, after = (
            amounts.trimmed(text, currency) for text in (each.before, each.change, each.after)
        )
        movements.append(replace(each, before=before, change=change, after=after))
    return replace(found, movements=movements)


def _checked(run: background.RunningTask, line: list[LoadRequest]) -> list[list[Output]]:
    """Each as it would be checked once those before it are published."""
    ahead: list[Output] = []
    checked = []
    for request in line:
        run.report(f"Looking at request {request.pk}")
        if request.state == State.LOADED:
            checked.append(outputs_of(request))
            continue
        rows, *rest = check_on_trial(RunContext.of(request, run), after=ahead)
        checked.append([_replacing(request, rows, line[: len(checked)]), *rest])
        ahead += checked[-1]
    return checked


def _replacing(request: LoadRequest, rows: Output, ahead: list[LoadRequest]) -> Output:
    """A snapshot into a cube or an append store also replaces its load's requests that are not green yet."""
    if request.mode != "snapshot" or request.flow.target(request.target_name).is_keyed:
        return rows
    source, edit = request.flow.structure(request.source_name), rows.edit or Edit()
    replaced = [
        each.pk
        for each in ahead
        if each.load_id == request.load_id
        and overlap(source, selections_of(each, source), selections_of(request, source)) == "inside"
    ]
    return replace(rows, edit=replace(edit, dropped=[*edit.dropped, *replaced])) if replaced else rows


def _try(
    context: RunContext,
    stores: warehouse.StoreReaders,
    before: list[list[Output]],
    own: list[Output],
    folder: str,
) -> Forecast:
    request, name = context.request, context.target_name
    if request.target.kind == "destinations":
        return into_destination(warehouse.storage(), request.plan.flow.structure(name), own, folder)
    if name not in stores:
        raise LoadlightError(f'The store "{name}" has been deleted, so this request cannot be published.')
    if changes_keys(request):
        own = [
            *key_moves(context, stores, stores[name], request),
            *own,
        ]
    return into_store(stores[name], [output for each in before for output in each], own, folder)
