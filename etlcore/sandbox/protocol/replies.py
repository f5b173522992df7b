"""The headers that a child may send. The worker believes none before it has checked it against these."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from etlcore.routines.faults import Cause
from etlcore.routines.places import Place

MAX_MESSAGE_ID = 20

_Kind = tuple[
    Literal["E", "W", "I"],
    Annotated[str, Field(min_length=1, max_length=MAX_MESSAGE_ID)],
    Annotated[int, Field(ge=1, le=999)],
]


class Ready(BaseModel):
    reply: Literal["ready"]


class Sent(BaseModel):
    """What the routine gave to ctx.monitor."""

    reply: Literal["messages"]
    messages: list[tuple[_Kind, str, int | None, Place]]  # Kind, text, record, sender.
    only_counted: list[tuple[_Kind, Annotated[int, Field(ge=0)]]]


class Missed(BaseModel):
    """What the routine looked for in vain."""

    reply: Literal["missed"]
    lookups: list[tuple[str, Annotated[int, Field(ge=1)], list[str]]]  # Store, count, example keys.
    factors: list[tuple[str, str, str, bool]]  # The arguments of `no_factors`.


class LookedUp(BaseModel):
    """An `Asked`. Its table has the keys, with ORIGIN if they are tied. A read of a whole store has none."""

    reply: Literal["looked_up"]
    store: str
    fields: list[str] | None
    ranged: str
    is_unfit: bool
    is_inferred: bool


class Question(BaseModel):
    reply: Literal["question"]
    about: Literal["flow", "rows", "snapshots"]
    store: str = ""
    columns: list[str] | None = None
    sql: str = ""


class Result(BaseModel):
    reply: Literal["result"]
    unchanged: list[str] = []  # Columns that did not travel back, as the worker still has them.
    rows: Annotated[int, Field(ge=0)] = 0
    keep_order: bool = False
    has_open_ties: bool = False  # Some of its lookups are only told once it is asked to settle them.
    is_over: bool = False  # An extractor has no more records.


class Fault(BaseModel):
    reply: Literal["fault"]
    cause: Cause
    text: str
    place: Place | None
    record: int | None


Reply = Ready | Sent | Missed | LookedUp | Question | Result | Fault
REPLY: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="reply")])
