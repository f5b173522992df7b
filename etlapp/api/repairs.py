from typing import Any

from django.http import HttpRequest
from ninja import Router, Status
from ninja.errors import HttpError

from etlapp.access.rights import OPERATOR, VIEWER
from etlapp.api import schemas
from etlapp.api.access import BearerToken
from etlapp.api.refusals import or_not_found
from etlapp.api.schemas import REFUSED
from etlapp.api.watching import Wait, wait_while_running
from etlapp.loads.models import BackgroundTask
from etlapp.loads.repairs.starting import Repair, effect_of, start_preview, start_repair
from etlapp.loads.requests import lifecycle, reports
from etlapp.modeling import catalog

router = Router(tags=["Repairs"])

_STARTS: dict[str, Any] = {"auth": BearerToken(OPERATOR), "response": {202: schemas.Request, **REFUSED}}
_PREVIEWS: dict[str, Any] = {
    "auth": BearerToken(OPERATOR),
    "response": {202: schemas.RepairPreview, **REFUSED},
}


@router.post("/loads/{name}/rebuild/preview", **_PREVIEWS)
def preview_rebuild(request: HttpRequest, name: schemas.Name, body: schemas.Selected) -> Status:
    """Starts to work out what a rebuild would change. Watch the preview for its effect."""
    return _previewing(request, _rebuild(name, body))


@router.post("/loads/{name}/rebuild", **_STARTS)
def rebuild_load(request: HttpRequest, name: schemas.Name, body: schemas.NewRebuild) -> Status:
    """Queues a request that recomputes what the load has written. The selection is by its source's fields."""
    return _started(request, _rebuild(name, body), body)


@router.post("/requests/{int:request_number}/undo/preview", **_PREVIEWS)
def preview_undo(request: HttpRequest, request_number: int) -> Status:
    """Starts to work out what an undo would change. Watch the preview for its effect."""
    return _previewing(request, _undo(request_number))


@router.post("/requests/{int:request_number}/undo", **_STARTS)
def undo_request(request: HttpRequest, request_number: int, body: schemas.Confirmation) -> Status:
    """Queues a request that takes this one out of its target, and keeps the later ones."""
    return _started(request, _undo(request_number), body)


@router.post("/stores/{name}/remove/preview", **_PREVIEWS)
def preview_removal(request: HttpRequest, name: schemas.Name, body: schemas.Selected) -> Status:
    """Starts to work out what a removal would change. Watch the preview for its effect."""
    return _previewing(request, _removal(name, body))


@router.post("/stores/{name}/remove", **_STARTS)
def remove_rows(request: HttpRequest, name: schemas.Name, body: schemas.NewRemoval) -> Status:
    """Queues a request that removes the selected rows from the store."""
    return _started(request, _removal(name, body), body)


@router.get(
    "/previews/{int:preview_number}",
    auth=BearerToken(VIEWER),
    response={200: schemas.RepairPreview, **REFUSED},
)
def watch_preview(request: HttpRequest, preview_number: int, wait: Wait = 0) -> dict[str, Any]:
    """Ask again while its state is `running`."""
    task = _find(preview_number)
    wait_while_running(task, wait)
    return _report(task)


def _rebuild(name: str, body: schemas.Selected) -> Repair:
    with or_not_found():
        load = catalog.find("loads", name)
    return Repair(action="rebuild", load=load.name, selection=body.model_dump()["selection"])


def _undo(number: int) -> Repair:
    with or_not_found():
        return Repair(action="undo", request=lifecycle.find_request(number).pk)


def _removal(name: str, body: schemas.Selected) -> Repair:
    with or_not_found():
        store = catalog.find("stores", name)
    return Repair(action="remove", store=store.name, selection=body.model_dump()["selection"])


def _previewing(request: HttpRequest, repair: Repair) -> Status:
    return Status(202, _report(start_preview(repair, request.user.get_username())))


def _started(request: HttpRequest, repair: Repair, body: schemas.Confirmation) -> Status:
    preview = _find(body.preview) if body.preview else None
    return Status(
        202, reports.details(start_repair(repair, request.user.get_username(), body.reason, preview))
    )


def _report(task: BackgroundTask) -> dict[str, Any]:
    state = "running" if task.is_open else "failed" if task.error else "done"
    effect = task.result and effect_of(task.result)
    return {"preview": task.pk, "state": state, "error": task.error, "effect": effect}


def _find(number: int) -> BackgroundTask:
    if task := Repair.tasks().filter(pk=number).first():
        return task
    raise HttpError(404, f"There is no preview {number}. Previews are kept for 30 days.")
