"""What a step has to say, and which records it rejects."""

from collections import Counter
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from pathlib import Path
from typing import Any, NamedTuple

from etlcore.errors import LoadlightError
from etlcore.habits import Habits
from etlcore.remedies import Remedy

KEPT_OF_EACH_KIND = 1000
EXAMPLES = 5

_EXACT = Context(prec=200)


class MessageKind(NamedTuple):
    type: str  # E, W or I.
    id: str
    number: int


@dataclass(frozen=True, slots=True)
class Message:
    kind: MessageKind
    text: str
    record: int | None = None  # From 1 within the package.
    line: int | None = None  # Of the source file.
    field: str = ""
    value: str = ""
    routine: str = ""  # Where the code stands in a flow file, as keys joined by "/".
    code_line: int | None = None
    step: int | None = None  # Index into the package's steps.
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True)
class Finding:
    """Something that was counted, such as values rounded or records merged. A warning holds the request.

    Findings of one kind and cause add up over a request's packages, so the cause holds no count or value.
    """

    kind: MessageKind
    cause: str  # A sentence without its full stop.
    count: int
    unit: str = "record"  # What is counted. Its plural ends in "s".
    examples: tuple[str, ...] = ()
    difference: Decimal | None = None  # What it does to the total.
    advice: str = ""  # Whole sentences.
    remedies: tuple[Remedy, ...] = ()
    # What the definitions lack, as plain JSON. A request makes one step of those of all its packages.
    need: dict[str, Any] | None = None

    def __add__(self, other: "Finding") -> "Finding":
        examples = tuple(dict.fromkeys(self.examples + other.examples))[:EXAMPLES]
        difference = self.difference
        if other.difference is not None:
            difference = _EXACT.add(difference or 0, other.difference)
        return replace(self, count=self.count + other.count, examples=examples, difference=difference)

    @property
    def summary(self) -> str:
        amount = f"{self.count:,} {self.unit}{'' if self.count == 1 else 's'}"
        total = "" if self.difference is None else f", with a total difference of {self.difference:,f}"
        return f"{self.cause}: {amount}{total}."

    @property
    def text(self) -> str:
        examples = f"For example: {'; '.join(self.examples[:EXAMPLES])}." if self.examples else ""
        return " ".join(filter(None, (self.summary, examples, self.advice)))


# Every request shows the counts of these findings.
RECORDS_MERGED = MessageKind("I", "MERGE", 1)
LOOKUP_MISSED = MessageKind("I", "LOOKUP", 1)


class MessageError(LoadlightError):
    """Stops an extraction, a package or a publication, and turns the request red."""

    def __init__(self, message: Message) -> None:
        super().__init__(message.text)
        self.message = message


class AbortError(MessageError):
    """A deliberate stop by a routine or a formula, which terminates the request."""


class Header(NamedTuple):
    """How a file's columns differ from its source's fields."""

    path: Path
    others: list[str]  # The columns that no field takes.
    absent: list[str]  # The fields that have no column.


class SeenSheet(NamedTuple):
    name: str
    digest: str  # Of its cells. Empty if the workbook has no other sheet like it.
    fits: bool  # Whether it has all of the fields' columns.
    goes_on: bool = False  # Whether it has no header, and its values line up with the records.
    mark: str = ""  # A web page's table is known by its heading and shape, as its number may change.


class SeenWorkbook(NamedTuple):
    """The sheet that was read, among those that may hold records too."""

    file: str
    read: str
    sheets: list[SeenSheet]

    @property
    def own(self) -> SeenSheet:
        return next(sheet for sheet in self.sheets if sheet.name == self.read)

    @property
    def unread(self) -> list[SeenSheet]:
        return [sheet for sheet in self.sheets if sheet.name != self.read]


class MessageLog:
    """Counts every message, and keeps the first of each kind. An error on a record rejects that record."""

    def __init__(self) -> None:
        self.kept: list[Message] = []
        self.counts: Counter[MessageKind] = Counter()
        self.rejections: dict[int, Message] = {}  # The first error of each rejected record.
        self.findings: dict[tuple[MessageKind, str], Finding] = {}
        self.headers: dict[tuple[Path, str], Header] = {}  # Also by name, as an archive has several.
        self.workbooks: list[SeenWorkbook] | None = None  # None spares the look at their other sheets.
        self.habits = Habits()
        self.earlier_habits: list[Habits] = []  # Of the source's green requests, the latest first.
        self.missing_pages: Message | None = None  # To be added unless a further page is read.
        self.has_error_on_no_record = False
        self.step: int | None = None

    def add(self, message: Message) -> None:
        message = replace(message, step=self.step)
        self.counts[message.kind] += 1
        if self.counts[message.kind] <= KEPT_OF_EACH_KIND:
            self.kept.append(message)
        if message.kind.type != "E":
            return
        if message.record is None:
            self.has_error_on_no_record = True
        else:
            self.rejections.setdefault(message.record, message)

    def report(self, finding: Finding) -> None:
        """Each cause is one message, however often it is reported."""
        key = finding.kind, finding.cause
        if (before := self.findings.get(key)) is None:
            self.findings[key] = finding
            self.add(Message(finding.kind, finding.text, remedies=finding.remedies))
            return
        total = self.findings[key] = before + finding
        text = before.text
        for index, message in enumerate(self.kept):
            if message.kind == finding.kind and message.text == text:
                self.kept[index] = replace(message, text=total.text)

    def has(self, message_type: str) -> bool:
        return any(kind.type == message_type for kind in self.counts)
