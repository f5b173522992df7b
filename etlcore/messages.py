"""What a step has to say, and which records it rejects."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from etlcore.errors import LoadlightError

KEPT_OF_EACH_KIND = 1000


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


class MessageError(LoadlightError):
    """Stops an extraction, a package or a publication, and turns the request red."""

    def __init__(self, message: Message) -> None:
        super().__init__(message.text)
        self.message = message


class AbortError(MessageError):
    """A deliberate stop by a routine or a formula, which terminates the request."""


class MessageLog:
    """Counts every message, and keeps the first of each kind. An error on a record rejects that record."""

    def __init__(self) -> None:
        self.kept: list[Message] = []
        self.counts: Counter[MessageKind] = Counter()
        self.rejections: dict[int, Message] = {}  # The first error of each rejected record.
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

    def has(self, message_type: str) -> bool:
        return any(kind.type == message_type for kind in self.counts)
