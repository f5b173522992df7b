"""Starting a rebuild, an undo or a removal. Pages, commands and the API call these same functions."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from etlapp.access import audit
from etlapp.loads.jobs import background
from etlapp.loads.locking import exclusive, needs_exclusive
from etlapp.loads.models import BackgroundTask, LoadRequest, Plan
from etlapp.loads.models.requests import REBUILD, REMOVE, UNDO
from etlapp.loads.repairs.bases import basis_of, files_basis_of
from etlapp.loads.repairs.objections import objection_to_rebuild, objection_to_turn, objection_to_undo
from etlapp.loads.repairs.wording import NOUNS, described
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

    @property
    def definition(self) -> Definition:
        """The load to rebuild, or the target to take something out of."""
        if self.action == UNDO:
            return lifecycle.find_request(self.request).target
        return (
            catalog.find("loads", self.load) if self.action == REBUILD else catalog.find("stores", self.store)
        )


class OutdatedPreviewError(LoadlightError):
    """The repair would no longer do what its preview has shown."""


def start_preview(repair: Repair, user: str) -> BackgroundTask:
    _check(repair)
    return background.start(repair, user, repair.subject)


def effect_of(result: dict[str, Any]) -> dict[str, Any]:
    """A preview's result as scripts get it."""
    return {key: value for key, value in result.items() if key not in ("basis", "request")}


def is_current(preview: BackgroundTask) -> bool:
    """Whether the repair would still do what this ended preview shows."""
    repair = Repair.of(preview)
    with suppress(LoadlightError):
        now = [basis_of(repair.definition), files_basis_of(repair.load)]
        return not preview.error and not started_from(preview) and preview.result["basis"] == now
    return False


def started_from(preview: BackgroundTask) -> int | None:
    """The request that was started on this preview."""
    return (preview.result or {}).get("request")


def start_repair(
    repair: Repair, user: str, reason: str = "", preview: BackgroundTask | None = None
) -> LoadRequest:
    """With a `preview`, it starts nothing but what that has shown, and only once."""
    if preview and (number := started_from(preview)) and Repair.of(preview) == repair:
        return lifecycle.find_request(number)
    if repair.action != REBUILD and not reason.strip():
        raise LoadlightError("Give a reason. It is kept with the request.")
    _check(repair)  # It compiles rules, which takes too long to hold the lock for.
    files = files_basis_of(repair.load) if preview else ""
    with exclusive():
        if preview:
            preview.refresh_from_db()
            if (number := started_from(preview)) and Repair.of(preview) == repair:
                return lifecycle.find_request(number)
            _require_previewed(repair, preview, files)
        request, plan = planned(repair)
        request.reason = journal.storable(reason.strip())
        lifecycle.submit(request, plan, user)
        if preview:
            preview.result["request"] = request.pk
            preview.save(update_fields=["result"])
        subject = {
            REBUILD: f'load "{repair.load}"',
            UNDO: f"Request {repair.request}",
            REMOVE: f'store "{repair.store}"',
        }
        where = f" where {described(repair.selection)}" if repair.selection else ""
        done = f"{NOUNS[repair.action].capitalize()}{where}, as request {request.pk}"
        audit.record(audit.Action.REPAIR, user, subject[repair.action], done, reason)
    return request


def _require_previewed(repair: Repair, preview: BackgroundTask, files: str) -> None:
    if Repair.of(preview) != repair:
        cause = "the preview was of another selection"
    elif not preview.result:
        cause = "the preview has shown no effect"
    elif preview.result["basis"] != [basis_of(repair.definition), files]:
        cause = "data or definitions have changed since the preview"
    else:
        return
    raise OutdatedPreviewError(f"Nothing was started, as {cause}. Look at the effect again.")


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
        request = LoadRequest(load_name=f"Undo request {undone.pk}", mode=UNDO, undoes=undone)
        definition = undone.target
        plan = _plan_without_source(request.load_name, definition)
    else:
        definition = catalog.find("stores", repair.store)
        request = LoadRequest(load_name=f"Remove from {definition.name}", mode=REMOVE)
        plan = _plan_without_source(request.load_name, definition)
    if objection := objection_to_turn(definition.pk):
        raise LoadlightError(objection)
    request.selection, request.is_extracted = selection, repair.action != REBUILD
    return request, plan


def objection_to(repair: Repair) -> str:
    """Why it cannot be made now, whatever its selection."""
    if repair.action == REBUILD:
        return objection_to_rebuild(repair.definition, catalog.active_flow())
    if repair.action == UNDO and (objection := objection_to_undo(lifecycle.find_request(repair.request))):
        return objection
    return objection_to_turn(repair.definition.pk)


def selected_structure(repair: Repair) -> Structure:
    """That whose fields the selection of a rebuild or a removal names."""
    flow, name = catalog.active_flow(), repair.definition.name
    return flow.structure(flow.ends_of(name)[0] if repair.action == REBUILD else name)


def _check(repair: Repair) -> None:
    if repair.action != UNDO:
        _check_selection(repair, selected_structure(repair))
    if repair.action == REMOVE and not any(repair.selection.values()):
        raise LoadlightError("Select the rows to remove, by at least one field.")
    if objection := objection_to(repair):
        raise LoadlightError(objection)


def _check_selection(repair: Repair, structure: Structure) -> None:
    from etlcore.checks.loads import check_filter  # It imports the engine.

    settings = Load(transformation=("",), filter=repair.selection)
    if problems := [problem.text for problem in check_filter((), settings, structure)]:
        is_misnamed = not all(map(structure.find, repair.selection))
        by = (
            f" A rebuild selects the records of its source, {structure.name}."
            if repair.action == REBUILD and is_misnamed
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
