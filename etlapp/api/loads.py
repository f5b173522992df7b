from typing import Any

from django.http import HttpRequest
from ninja import Router

from etlapp.access.rights import VIEWER
from etlapp.api import schemas
from etlapp.api.access import BearerToken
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
