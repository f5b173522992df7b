"""What goes in and out. A request and a run have the keys that `--json` prints."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

LightName = Literal["running", "yellow", "green", "red"]
RequestLight = Literal["running", "yellow", "green", "red", "undone"]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Text = Annotated[str, StringConstraints(max_length=10_000, pattern=r"^[^\x00]*$")]
Number = Annotated[int, Field(ge=1, lt=2**31)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, lt=2**31)


class RequestQuery(Paging):
    light: RequestLight | None = None
    load: Name | None = None
    since: date | None = Field(None, description="The first day of their start, in UTC.")
    until: date | None = Field(None, description="The last day of their start, in UTC.")
    message: Name | None = Field(None, description='An id, an id and number as "ZZZ 001", or part of a text.')


class MessageQuery(Paging):
    type: Literal["E", "W", "I"] | None = None
    id: Name | None = None
    number: Number | None = None
    package: Number | None = None


class RunQuery(Paging):
    chain: Name | None = None


class NewRequest(Input):
    load: Name


class NewDecision(Input):
    light: Literal["green", "red"]
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]


class Keeping(Input):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]


class ChosenRemedy(Input):
    remedy: Number = Field(description="Its place among the request's remedies, from 1.")
    token: Annotated[str, StringConstraints(max_length=100_000)] | None = Field(
        None, description="That of its preview. It is then refused if it would do anything else by now."
    )


class NewRun(Input):
    chain: Name


class SelectionLine(Input):
    sign: Literal["I", "E"] = "I"
    option: Literal["EQ", "NE", "GT", "GE", "LT", "LE", "BT", "NB", "CP", "NP"] = "EQ"
    low: Text = ""
    high: Text = ""


Selections = dict[Name, Annotated[list[SelectionLine], Field(min_length=1)]]


class Selected(Input):
    selection: Selections = Field(
        {}, description="By field, in the form of a load's filter.", examples=[{"region": [{"low": "EU"}]}]
    )


class Confirmation(Input):
    reason: Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)]
    preview: Number | None = Field(
        None, description="The number of its preview. It is then refused if that no longer holds."
    )


class NewRemoval(Confirmation, Selected):
    pass


class NewRebuild(Confirmation, Selected):
    reason: Text = ""


class Refusal(BaseModel):
    detail: str


class Records(BaseModel):
    """read + added = written + filtered + rejected + unprocessed"""

    read: int
    added: int
    filtered: int
    rejected: int
    written: int
    unprocessed: int


class RequestSummary(BaseModel):
    request: int
    load: str
    source: str
    target: str
    mode: str
    light: RequestLight
    state: str
    technical_light: LightName
    waits_for: int | None
    pointer_before: str | None
    pointer_after: str | None
    started_at: str
    started_by: str
    seconds: float
    packages: int
    packages_ended: int
    records: Records
    merged: int | None = Field(description="Records that went into the same row as an earlier one.")
    lookup_misses: int | None
    first_error: str
    selection: dict[str, list[SelectionLine]] = Field(description="Of a rebuild or a removal.")
    reason: str = Field(description="Of a repair.")
    undoes: int | None
    undone_by: int | None


class Decision(BaseModel):
    action: str
    user: str
    reason: str
    at: str


class MessageCount(BaseModel):
    type: str
    id: str
    number: int
    count: int


class Hold(BaseModel):
    id: str
    number: int
    count: int
    cause: str
    examples: list[str]
    advice: str


class Request(RequestSummary):
    holds: list[Hold] = Field(description="Why it is held.")
    remedies: list[str] = Field(description="What it offers to settle the cause, numbered from 1.")
    decisions: list[Decision]
    message_counts: list[MessageCount] = Field(description="Exact, even where not every message is kept.")


class FieldChange(BaseModel):
    kind: str
    object: str
    field: str = Field(description="Empty for an InfoObject.")
    before: str = Field(description="Empty for a new field.")
    after: str


class NewRule(BaseModel):
    transformation: str
    field: str
    formula: str


class TableChange(BaseModel):
    destination: str
    table: str
    statements: list[str]
    is_altered: bool = Field(description="Whether Loadlight runs the statements itself.")
    note: str


class Preview(BaseModel):
    label: str
    fields: list[FieldChange]
    rules: list[NewRule]
    tables: list[TableChange]
    notes: list[str]
    sequel: str = Field(description="What becomes of the request and of the rows that are loaded.")
    deleted: list[int] = Field(description="The requests that it deletes.")
    token: str


class Movement(BaseModel):
    field: str
    unit: str
    before: str
    change: str
    after: str
    moves: bool


class ChangedRow(BaseModel):
    before: dict[str, str] | None
    after: dict[str, str] | None


class LoadBehind(BaseModel):
    load: str
    mode: str


class Effect(BaseModel):
    """A table is not read, so there `new`, `deleted` and each total's `after` say what would be sent."""

    action: Literal["rebuild", "undo", "remove"]
    target: str
    kind: str = Field(description='The store\'s type, or "upserted" for a table.')
    new: int
    changed: int
    deleted: int
    movements: list[Movement] = Field(description="The totals, by key figure and currency or unit.")
    key_figures: list[str]
    examples: list[ChangedRow] = Field(description="The first rows that would change.")
    records: Records
    warnings: list[str] = Field(description="Each would hold the request.")
    loads_behind: list[LoadBehind]


class RepairPreview(BaseModel):
    preview: int
    state: Literal["running", "done", "failed"]
    error: str
    effect: Effect | None


class Requests(BaseModel):
    count: int
    requests: list[RequestSummary]


class Message(BaseModel):
    type: str
    id: str
    number: int
    text: str
    package: int | None
    record: int | None
    line: int | None
    field: str
    routine: str
    code_line: int | None


class Instruction(BaseModel):
    id: str
    number: int
    text: str


class Messages(BaseModel):
    count: int
    messages: list[Message]
    instructions: list[Instruction] = Field(description="The team's, for the ids and numbers on this page.")


class OutOfDate(BaseModel):
    load: str
    target: str
    reasons: list[str]
    since: str


class Status(BaseModel):
    out_of_date: list[OutOfDate]


class Kept(BaseModel):
    cleared: OutOfDate | None = Field(description="Null if the load was up to date.")


class Load(BaseModel):
    load: str
    source: str
    target: str
    mode: str
    last_request: RequestSummary | None
    out_of_date: OutOfDate | None


class Loads(BaseModel):
    loads: list[Load]


class Step(BaseModel):
    step: str
    load: str | None
    activate: str | None
    state: str
    note: str
    requests: list[int]


class RunSummary(BaseModel):
    run: int
    chain: str
    light: LightName
    state: str
    started_at: str
    seconds: float


class Run(RunSummary):
    version: int
    steps: list[Step]


class Runs(BaseModel):
    count: int
    runs: list[RunSummary]


class Chain(BaseModel):
    chain: str
    steps: list[str]


class Chains(BaseModel):
    chains: list[Chain]


REFUSED = {frozenset({401, 403, 404, 409, 422}): Refusal}
