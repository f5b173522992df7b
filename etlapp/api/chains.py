from typing import Any

from django.http import HttpRequest
from ninja import Query, Router, Status

from etlapp.access.rights import OPERATOR, VIEWER
from etlapp.api import schemas
from etlapp.api.access import BearerToken
from etlapp.api.refusals import or_not_found
from etlapp.api.schemas import REFUSED
from etlapp.api.watching import Wait, wait_while_running
from etlapp.automation import chains, reports
from etlapp.loads.models import ChainRun
from etlapp.modeling import catalog

router = Router(tags=["Chains"])


@router.get(
    "/chains",
    auth=BearerToken(VIEWER),
    response={200: schemas.Chains, 401: schemas.Refusal, 403: schemas.Refusal},
)
def list_chains(request: HttpRequest) -> dict[str, Any]:
    specs = sorted(catalog.active_flow().chains.items())
    return {"chains": [{"chain": name, "steps": list(spec.steps)} for name, spec in specs]}


@router.get("/runs", auth=BearerToken(VIEWER), response={200: schemas.Runs, **REFUSED})
def list_runs(request: HttpRequest, query: Query[schemas.RunQuery]) -> dict[str, Any]:
    """The runs of chains, newest first."""
    runs = ChainRun.objects.filter(chain__name=query.chain) if query.chain else ChainRun.objects.all()
    page = runs.select_related("chain").order_by("-pk")[query.offset : query.offset + query.limit]
    return {"count": runs.count(), "runs": list(map(reports.summary, page))}


@router.post("/runs", auth=BearerToken(OPERATOR), response={202: schemas.Run, **REFUSED})
def start_chain(request: HttpRequest, body: schemas.NewRun) -> Status:
    """Starts a run of that chain, and answers at once."""
    with or_not_found():
        catalog.find("chains", body.chain)
    return Status(202, reports.details(chains.start_run(body.chain, request.user.get_username())))


@router.get("/runs/{int:run_number}", auth=BearerToken(VIEWER), response={200: schemas.Run, **REFUSED})
def watch_run(request: HttpRequest, run_number: int, wait: Wait = 0) -> dict[str, Any]:
    """Ask again while its light is `running`."""
    run = _find(run_number)
    wait_while_running(run, wait)
    return reports.details(run)


@router.post(
    "/runs/{int:run_number}/cancel", auth=BearerToken(OPERATOR), response={200: schemas.Run, **REFUSED}
)
def cancel_run(request: HttpRequest, run_number: int) -> dict[str, Any]:
    return reports.details(chains.cancel(_find(run_number).pk, request.user.get_username()))


@router.post(
    "/runs/{int:run_number}/resume", auth=BearerToken(OPERATOR), response={202: schemas.Run, **REFUSED}
)
def resume_run(request: HttpRequest, run_number: int) -> Status:
    """Goes on from its red steps."""
    return Status(202, reports.details(chains.resume(_find(run_number).pk, request.user.get_username())))


def _find(number: int) -> ChainRun:
    with or_not_found():
        return chains.find_run(number)
