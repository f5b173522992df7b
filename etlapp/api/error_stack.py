from typing import Annotated, Any, Self

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import BaseModel, Field, StringConstraints, model_validator

from etlapp.access.rights import OPERATOR, VIEWER
from etlapp.api import schemas
from etlapp.api.access import BearerToken
from etlapp.api.refusals import or_not_found
from etlapp.api.schemas import REFUSED
from etlapp.loads.error_stack import actions, search
from etlapp.loads.error_stack.entries import Stack
from etlapp.loads.models import StackEntry
from etlapp.loads.requests import lifecycle, reports
from etlapp.modeling import catalog
from etlcore.errors import LoadlightError

router = Router(tags=["Error stack"])


class EntryQuery(schemas.Paging):
    aside: bool = Field(False, description="Lists those of a source or target that the load had before.")


class Choice(schemas.Input):
    ids: Annotated[list[int], Field(max_length=10_000)] = []
    where: dict[str, str] = Field({}, description="Fields, each with the text that it must hold.")
    all: bool = False

    @model_validator(mode="after")
    def _chooses(self) -> Self:
        if not (self.ids or self.where or self.all):
            raise ValueError('Choose the entries with "ids", "where" or "all"')
        return self


class Correction(Choice):
    values: Annotated[dict[str, str], Field(min_length=1)]
    seen: dict[str, str] = Field({}, description="With one id: the texts that the values are to replace.")

    @model_validator(mode="after")
    def _has_seen_one(self) -> Self:
        if self.seen and len(self.ids) != 1:
            raise ValueError('"seen" goes only with one id')
        return self


class Discard(Choice):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]
    aside: bool = False


class Cause(BaseModel):
    id: str
    number: int
    text: str
    field: str


class Entry(BaseModel):
    id: int
    request: int
    file: str
    line: int | None
    values: dict[str, str]
    notation: str
    unconfirmed: bool = Field(description="A damaged row, which stays until it is corrected by its own id.")
    message: Cause


class Entries(BaseModel):
    count: int
    aside: int
    entries: list[Entry]


class Changed(BaseModel):
    count: int


@router.get("/loads/{load}/errors", auth=BearerToken(VIEWER), response={200: Entries, **REFUSED})
def list_errors(request: HttpRequest, load: schemas.Name, query: Query[EntryQuery]) -> dict[str, Any]:
    """The entries that wait, in the order in which they were read."""
    own = _find(load)
    entries = own.aside if query.aside else own.waiting
    listed = search.as_data(own, entries[query.offset : query.offset + query.limit])
    return {"count": entries.count(), "aside": own.aside.count(), "entries": listed}


@router.post("/loads/{load}/errors/correct", auth=BearerToken(OPERATOR), response={200: Changed, **REFUSED})
def correct_errors(request: HttpRequest, load: schemas.Name, body: Correction) -> dict[str, int]:
    """Sets fields in the chosen entries. Correcting a damaged row by its own id confirms its other fields."""
    own, user = _find(load), request.user.get_username()
    entries = _chosen(own, body)
    if len(body.ids) != 1:
        return {"count": actions.correct(own.name, entries, body.values, user)}
    actions.correct_one(own.name, body.ids[0], body.values, user, body.seen)
    return {"count": 1}


@router.post("/loads/{load}/errors/discard", auth=BearerToken(OPERATOR), response={200: Changed, **REFUSED})
def discard_errors(request: HttpRequest, load: schemas.Name, body: Discard) -> dict[str, int]:
    """Gives the chosen entries up."""
    own = _find(load)
    entries = _chosen(own, body, body.aside)
    return {"count": actions.discard(own.name, entries, request.user.get_username(), body.reason)}


@router.post(
    "/loads/{load}/errors/repost", auth=BearerToken(OPERATOR), response={202: schemas.Request, **REFUSED}
)
def repost_errors(request: HttpRequest, load: schemas.Name) -> Status:
    """Queues a request that loads all waiting entries, and answers at once."""
    return Status(202, reports.details(lifecycle.repost(_find(load).name, request.user.get_username())))


def _find(load: str) -> Stack:
    with or_not_found():
        return Stack.of_load(catalog.find("loads", load))


def _chosen(own: Stack, choice: Choice, is_aside: bool = False) -> QuerySet[StackEntry]:
    entries = search.chosen(own, choice.ids, choice.where, is_aside)
    if not entries.exists():
        raise LoadlightError("No waiting entry matches. List the error stack to see which do.")
    return entries
