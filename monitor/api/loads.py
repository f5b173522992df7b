from typing import Any

from django.http import HttpRequest
from ninja import File, Form, Router, Status, UploadedFile

from etlapp.loads import lifecycle, reports
from etlapp.modeling import catalog
from monitor import uploads
from monitor.api import schemas
from monitor.api.refusals import or_not_found
from monitor.api.requests import accepted
from monitor.api.schemas import REFUSED
from monitor.overview import last_requests

router = Router(tags=["Loads"])


@router.get("/loads", response={200: schemas.Loads, 401: schemas.Refusal})
def list_loads(request: HttpRequest) -> dict[str, Any]:
    """The active loads, each with its last request."""
    flow, last = catalog.active_flow(), last_requests()
    loads = [
        dict(zip(("source", "target"), flow.ends_of(name), strict=True))
        | {
            "load": name,
            "mode": spec.mode,
            "last_request": reports.summary(last[name]) if name in last else None,
        }
        for name, spec in sorted(flow.loads.items())
    ]
    return {"loads": loads}


@router.post("/uploads", response={202: schemas.Request, **REFUSED})
def start_load_on_file(request: HttpRequest, load: Form[schemas.Name], file: File[UploadedFile]) -> Status:
    """Queues a request that reads the file sent, in place of its source's own."""
    with or_not_found():
        catalog.find("loads", load)
    with uploads.kept(file) as path:
        run = lifecycle.start_request(load, request.user.get_username(), path)
    return accepted(run)
