"""The ways in which a routine stops a package."""

from enum import IntEnum

from etlcore.messages import AbortError, Message, MessageError, MessageKind
from etlcore.routines.places import Place


class Cause(IntEnum):
    """The message numbers under the id ROUTINE."""

    ABORT = 1
    EXCEPTION = 2
    DEADLINE = 3
    MEMORY = 4
    EXIT = 5
    SHAPE = 6
    INVENTED_RECORD = 7
    SQL = 8
    STOPPED = 9
    PROCESS = 10
    REPORTED = 11


class RoutineFault(Exception):
    """Raised where the cause is known, and given its place by the code that knows what was running."""

    def __init__(
        self, cause: Cause, text: str, place: Place | None = None, record: int | None = None
    ) -> None:
        super().__init__(text)
        self.cause, self.text, self.place, self.record = cause, text, place, record

    def as_error(self, running: Place) -> MessageError:
        place = self.place or running
        is_abort = self.cause is Cause.ABORT
        message = Message(
            MessageKind("E", "ROUTINE", int(self.cause)),
            self.text if is_abort else f"{place}: {self.text}",
            record=self.record,
            routine="/".join(place.path),
            code_line=place.line,
        )
        return AbortError(message) if is_abort else MessageError(message)
