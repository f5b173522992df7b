from typing import Any, Literal

from django.http import HttpRequest
from ninja import File, Form, Query, Router, Status, UploadedFile
from ninja.errors import HttpError

from etlapp.access.rights import MODELLER, OPERATOR, VIEWER
from etlapp.api import schemas
from etlapp.api.access import BearerToken
from etlapp.api.refusals import or_not_found
from etlapp.api.schemas import REFUSED
from etlapp.api.watching import Wait, wait_while_running
from etlapp.loads import uploads
from etlapp.loads.models import LoadRequest
from etlapp.loads.requests import lifecycle, reports
from etlapp.loads.requests.finding.catalogue import instructions_for
from etlapp.loads.requests.finding.filters import RequestFilter
from etlapp.loads.requests.growth.previews import preview_of
from etlapp.loads.requests.holds.remedying import chosen_offer, take_remedy
from etlapp.loads.requests.journal import IN_ORDER
from etlapp.modeling import catalog

router = Router(tags=["Requests"])


@router.get("/requests", auth=BearerToken(VIEWER), response={200: schemas.Requests, **REFUSED})
def list_requests(request: HttpRequest, query: Query[schemas.RequestQuery]) -> dict[str, Any]:
    """Newest first."""
    form = RequestFilter(query.model_dump(exclude_none=True))
    if not form.is_valid():
        raise HttpError(422, " ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    found = form.found()
    page = found[query.offset : query.offset + query.limit]
    return {"count": len(found), "requests": list(map(reports.summary, page))}


@router.post("/requests", auth=BearerToken(OPERATOR), response={202: schemas.Request, **REFUSED})
def start_load(request: HttpRequest, body: schemas.NewRequest) -> Status:
    """Queues a request of that load, and answers at once."""
    with or_not_found():
        catalog.find("loads", body.load)
    return _accepted(lifecycle.start_request(body.load, request.user.get_username()))


@router.post("/requests/upload", auth=BearerToken(OPERATOR), response={202: schemas.Request, **REFUSED})
def start_load_on_file(request: HttpRequest, load: Form[schemas.Name], file: File[UploadedFile]) -> Status:
    """Queues a request that reads the file sent, in place of its source's own."""
    with or_not_found():
        catalog.find("loads", load)
    with uploads.kept(file) as path:
        run = lifecycle.start_request(load, request.user.get_username(), path)
    return _accepted(run)


@router.get(
    "/requests/{int:request_number}", auth=BearerToken(VIEWER), response={200: schemas.Request, **REFUSED}
)
def watch_request(request: HttpRequest, request_number: int, wait: Wait = 0) -> dict[str, Any]:
    """Ask again while its light is `running`."""
    run = _find(request_number)
    wait_while_running(run, wait)
    return reports.details(run)


@router.get(
    "/requests/{int:request_number}/messages",
    auth=BearerToken(VIEWER),
    response={200: schemas.Messages, **REFUSED},
)
def list_messages(
    request: HttpRequest, request_number: int, query: Query[schemas.MessageQuery]
) -> dict[str, Any]:
    """In the order of the steps. A request keeps the first 1,000 of each type, id and number."""
    asked = {"type": query.type, "message_id": query.id, "number": query.number}
    asked["package__number"] = query.package
    found = _find(request_number).messages.filter(**{name: value for name, value in asked.items() if value})
    page = reports.messages_as_data(found.order_by(*IN_ORDER)[query.offset : query.offset + query.limit])
    instructions = instructions_for({(message["id"], message["number"]) for message in page}).values()
    return {
        "count": found.count(),
        "messages": page,
        "instructions": [{"id": i.message_id, "number": i.number, "text": i.text} for i in instructions],
    }


@router.post(
    "/requests/{int:request_number}/decide",
    auth=BearerToken(OPERATOR),
    response={202: schemas.Request, **REFUSED},
)
def decide_request(request: HttpRequest, request_number: int, body: schemas.NewDecision) -> Status:
    """Sets a yellow request green or red. Set green, it is running until it is published."""
    user = request.user.get_username()
    return _accepted(lifecycle.decide(_find(request_number).pk, body.light, user, body.reason))


@router.post(
    "/requests/{int:request_number}/remedy",
    auth=BearerToken(OPERATOR + MODELLER),
    response={202: schemas.Request, **REFUSED},
)
def remedy_request(request: HttpRequest, request_number: int, body: schemas.ChosenRemedy) -> Status:
    """Takes one of the remedies that a request offers. That of a green one may answer with a new request."""
    user = request.user.get_username()
    return _accepted(take_remedy(_find(request_number).pk, body.remedy, user, confirmed=body.token))


@router.post(
    "/requests/{int:request_number}/remedy/preview",
    auth=BearerToken(OPERATOR + MODELLER),
    response={200: schemas.Preview, **REFUSED},
)
def preview_remedy(request: HttpRequest, request_number: int, body: schemas.ChosenRemedy) -> dict[str, Any]:
    """Says what a remedy would change, and changes nothing."""
    return preview_of(chosen_offer(_find(request_number), body.remedy, ""))


@router.post(
    "/requests/{int:request_number}/cancel",
    auth=BearerToken(OPERATOR),
    response={200: schemas.Request, **REFUSED},
)
def cancel_request(request: HttpRequest, request_number: int) -> dict[str, Any]:
    """Stops a request that is queued, running or waiting, and turns it red."""
    return reports.details(lifecycle.cancel(_find(request_number).pk, request.user.get_username()))


@router.post(
    "/requests/{int:request_number}/restart",
    auth=BearerToken(OPERATOR),
    response={202: schemas.Request, **REFUSED},
)
def restart_request(
    request: HttpRequest, request_number: int, definitions: Literal["pinned", "current"] = "pinned"
) -> Status:
    """Runs a red request's failed packages on its pinned definitions, or all on the current ones."""
    user = request.user.get_username()
    return _accepted(lifecycle.restart(_find(request_number).pk, user, current=definitions == "current"))


def _accepted(run: LoadRequest) -> Status:
    return Status(202, reports.details(run))


def _find(number: int) -> LoadRequest:
    with or_not_found():
        return lifecycle.find_request(number)
