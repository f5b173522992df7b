"""Starting a rebuild, an undo or a removal. Pages, commands and the API call these same functions."""

from collections.abc import Iterable
from typing import Any, Literal

from etlapp.access import audit
from etlapp.loads.jobs import background
from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.models import BackgroundTask, LoadRequest, Plan
from etlapp.loads.models.requests import REBUILD, REMOVE, UNDO
from etlapp.loads.repairs.objections import objection_to_rebuild, objection_to_turn, objection_to_undo
from etlapp.loads.requests import journal, lifecycle
from etlapp.loads.requests.plans import pin_plan
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load, Selection
from etlcore.errors import LoadlightError
from etlcore.fields import Structure

_SOURCE = "no source"


class Repair(background.Arguments):
    """What is to be repaired. As a background task, it shows the effect and changes nothing."""

    kind = "repair"

    action: Literal["rebuild", "undo", "remove"]
    load: str = ""
    request: int = 0
    store: str = ""
    # Of a rebuild, by fields of the load's source. Of a removal, by those of the store.
    selection: dict[str, tuple[Selection, ...]] = {}

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()

    @property
    def subject(self) -> str:
        return self.load or self.store or str(self.request)


def start_preview(repair: Repair, user: str) -> BackgroundTask:
    _check(repair)
    return background.start(repair, user, repair.subject)


def start_repair(repair: Repair, user: str, reason: str = "") -> LoadRequest:
    if repair.action != REBUILD and not reason.strip():
        raise LoadlightError("Give a reason. It is kept with the request.")
    _check(repair)  # It compiles rules, which takes too long to hold the lock for.
    with exclusive():
        request, plan = planned(repair)
        request.reason = journal.storable(reason.strip())
        lifecycle.submit(request, plan, user)
        subject = {
            REBUILD: f'load "{repair.load}"',
            UNDO: f"Request {repair.request}",
            REMOVE: f'store "{repair.store}"',
        }
        done = {REBUILD: "Rebuild", UNDO: "Undo", REMOVE: "Removal"}[repair.action]
        where = f" where {described(repair.selection)}" if repair.selection else ""
        audit.record(
            audit.Action.REPAIR,
            user,
            subject[repair.action],
            f"{done}{where}, as request {request.pk}",
            reason,
        )
    return request


@needs_exclusive
def planned(repair: Repair) -> tuple[LoadRequest, Plan]:
    """The request, which is not saved yet."""
    selection = {name: [line.content() for line in lines] for name, lines in repair.selection.items()}
    if repair.action == REBUILD:
        load = catalog.find("loads", repair.load)
        plan = pin_plan([load])
        source, target = plan.flow.ends_of(load.name)
        is_delta = plan.flow.loads[load.name].mode == "delta" and source in plan.flow.stores
        request = LoadRequest(
            load=load, load_name=load.name, mode="delta" if is_delta else REBUILD, is_rebuild=True
        )
        definition = catalog.find("stores" if target in plan.flow.stores else "destinations", target)
    elif repair.action == UNDO:
        undone = lifecycle.find_request(repair.request)
        if undone.state != "published":
            raise LoadlightError(objection_to_undo(undone))
        request, definition = (
            LoadRequest(load_name=f"Undo request {undone.pk}", mode=UNDO, undoes=undone),
            undone.target,
        )
        plan = _plan_without_source(request.load_name, definition)
    else:
        definition = catalog.find("stores", repair.store)
        request = LoadRequest(load_name=f"Remove from {definition.name}", mode=REMOVE)
        plan = _plan_without_source(request.load_name, definition)
    if objection := objection_to_turn(definition.pk):
        raise LoadlightError(objection)
    request.selection, request.is_extracted = selection, repair.action != REBUILD
    return request, plan


def described(selection: dict[str, Any]) -> str:
    """Such as `year = 2025 and region = EU or US`."""
    signs = {
        "EQ": "=",
        "NE": "<>",
        "GT": ">",
        "GE": ">=",
        "LT": "<",
        "LE": "<=",
        "CP": "like",
        "NP": "not like",
    }

    def said(line: Selection) -> str:
        ranged = f"{'between' if line.option == 'BT' else 'not between'} {line.low} and {line.high}"
        value = line.low or '""'
        return "except " * (line.sign == "E") + (
            f"{signs[line.option]} {value}" if line.option in signs else ranged
        )

    lines = {name: [Selection.model_validate(line) for line in own] for name, own in selection.items()}
    return " and ".join(f"{name} {' or '.join(map(said, own))}" for name, own in lines.items())


def _check(repair: Repair) -> None:
    flow = catalog.active_flow()
    if repair.action == REBUILD:
        load = catalog.find("loads", repair.load)
        _check_selection(repair, flow.structure(flow.ends_of(load.name)[0]))
        objection = objection_to_rebuild(load, flow)
    elif repair.action == UNDO:
        request = lifecycle.find_request(repair.request)
        objection = objection_to_undo(request) or objection_to_turn(request.target_id)
    else:
        store = catalog.find("stores", repair.store)
        _check_selection(repair, flow.structure(store.name))
        objection = (
            objection_to_turn(store.pk)
            if any(repair.selection.values())
            else "Select the rows to remove, by at least one field."
        )
    if objection:
        raise LoadlightError(objection)


def _check_selection(repair: Repair, structure: Structure) -> None:
    from etlcore.checks.loads import check_filter  # It imports the engine.

    settings = Load(transformation=("",), filter=repair.selection)
    if problems := [problem.text for problem in check_filter((), settings, structure)]:
        by = (
            f" A rebuild selects the records of its source, {structure.name}."
            if repair.action == REBUILD
            else ""
        )
        raise LoadlightError(" ".join(problems) + by)


def _plan_without_source(name: str, target: Definition) -> Plan:
    """Every request has a load in its plan. This one reads nothing."""
    flow = {
        "sources": {_SOURCE: {"type": "file", "fields": {"nothing": "text"}}},
        "transformations": {name: {"source": _SOURCE, "target": target.name}},
        "loads": {name: {"transformation": name}},
    }
    return pin_plan([target], Flow.model_validate(flow))
