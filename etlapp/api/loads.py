from typing import Any

from django.http import HttpRequest
from ninja import Router

from etlapp.access.rights import OPERATOR, VIEWER
from etlapp.api import schemas
from etlapp.api.access import BearerToken
from etlapp.api.refusals import or_not_found
from etlapp.loads.outdated.active import Active
from etlapp.loads.outdated.keeping import keep
from etlapp.loads.outdated.status import out_of_date, report_of
from etlapp.loads.requests import reports
from etlapp.loads.requests.finding.filters import last_requests
from etlapp.modeling import catalog

router = Router(tags=["Loads"])


@router.get(
    "/loads",
    auth=BearerToken(VIEWER),
    response={200: schemas.Loads, 401: schemas.Refusal, 403: schemas.Refusal},
)
def list_loads(request: HttpRequest) -> dict[str, Any]:
    """The active loads, each with its last request."""
    active = Active()
    flow, last, marks = active.flow, last_requests(), out_of_date(active=active)
    loads = [
        dict(zip(("source", "target"), flow.ends_of(name), strict=True))
        | {
            "load": name,
            "mode": spec.mode,
            "last_request": reports.summary(last[name]) if name in last else None,
            "out_of_date": marks[name].content() if name in marks else None,
        }
        for name, spec in sorted(flow.loads.items())
    ]
    return {"loads": loads}


@router.get(
    "/status",
    auth=BearerToken(VIEWER),
    response={200: schemas.Status, 401: schemas.Refusal, 403: schemas.Refusal},
)
def get_status(request: HttpRequest) -> dict[str, Any]:
    """The loads that are out of date, and why."""
    return report_of(out_of_date().values())


@router.post(
    "/loads/{name}/keep", auth=BearerToken(OPERATOR), response={200: schemas.Kept, **schemas.REFUSED}
)
def keep_history(request: HttpRequest, name: schemas.Name, body: schemas.Keeping) -> dict[str, Any]:
    """Leaves the rows of a load that is out of date as they are, and clears the mark."""
    with or_not_found():
        catalog.find("loads", name)
    cleared = keep(name, request.user.get_username(), body.reason)
    return {"cleared": cleared.content() if cleared else None}
