"""The bounds of a generic delta: P - L < x <= N - U, after which the pointer stands at N - U."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Self

from etlcore.definitions.sources import Delta
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.remedies import START_ANEW
from etlcore.sources.reading import Extraction
from etlcore.sources.scope import Bounds, DeltaPointer, Pointer, Scope

OTHER_DELTA = MessageKind("E", "DELTA", 10)

Value = Any  # By the delta's type a date, a datetime in UTC, or an int or Decimal.

SAFE_LOWER = {"date": 1, "timestamp": 1800, "number": 100}
_SAFE_UPPER = {"date": 1, "timestamp": 1800, "number": 0}
_LONGEST_CLOCK_CHANGE = 7200  # Seconds.
_CLOCKS_DIFFER = timedelta(minutes=10)  # Less is two machines' drift, and no zone.


class WindowBounds(Bounds):
    """A `Window`, with its values as text."""

    after: str | None
    up_to: str | None
    is_init: bool


class GenericPointer(DeltaPointer):
    value: str | None  # P, as text. None is before all values.


@dataclass(frozen=True)
class Window:
    after: Value | None  # Exclusive. None has no limit.
    up_to: Value | None  # None where the source has no number yet, so that no number is selected.
    is_init: bool  # It also takes the rows whose delta field is empty.

    @classmethod
    def of(cls, delta: Delta, bounds: Bounds) -> Self:
        own = WindowBounds.of(bounds)
        return cls(parsed(delta, own.after), parsed(delta, own.up_to), own.is_init)

    @property
    def bounds(self) -> WindowBounds:
        return WindowBounds(after=_text(self.after), up_to=_text(self.up_to), is_init=self.is_init)


def may_read_again(delta: Delta, accumulates: bool) -> bool:
    return delta.image == "new_status" and not accumulates


def watches_gaps(delta: Delta, accumulates: bool) -> bool:
    """Whether late numbers must be looked for, as no interval says how late they can be."""
    is_declared = delta.upper is not None or (may_read_again(delta, accumulates) and delta.lower is not None)
    return delta.type == "number" and not is_declared


def intervals(delta: Delta, accumulates: bool) -> tuple[int, int]:
    """L and U. Where reading a row again does no harm, the default looks back; elsewhere it holds back."""
    lower, upper = (
        (SAFE_LOWER[delta.type], 0) if may_read_again(delta, accumulates) else (0, _SAFE_UPPER[delta.type])
    )
    return lower if delta.lower is None else delta.lower, upper if delta.upper is None else delta.upper


def last_pointer(extraction: Extraction, delta: Delta) -> Pointer | None:
    """Where this request starts. A pointer that another kind of delta left is an error."""
    pointer = DeltaPointer.of(extraction.pointers[-1]) if extraction.pointers else None
    if pointer and (pointer.type, pointer.field) != (delta.type, delta.field.casefold()):
        text = f'The delta of "{extraction.source}" has changed since the pointer was set. Reset the pointer.'
        raise MessageError(
            Message(OTHER_DELTA, text, remedies=() if extraction.accumulates else (START_ANEW,))
        )
    return pointer


def delta_scope(
    extraction: Extraction, delta: Delta, present: Value | None, latest: Value | None = None
) -> Scope:
    """`present` is N. Where two clocks are possible it is the earlier, and `latest` the other."""
    lower, upper = intervals(delta, extraction.accumulates)
    pointer = last_pointer(extraction, delta)
    start = parsed(delta, GenericPointer.of(pointer).value) if pointer else None
    reached = (
        parsed(delta, GenericPointer.of(extraction.reached).value) if pointer and extraction.reached else None
    )
    end = less(delta, present, upper)
    may_read_ahead = latest is not None and may_read_again(delta, extraction.accumulates)
    after, up_to = less(delta, start, lower), less(delta, latest, upper) if may_read_ahead else end
    value = max((each for each in (start, reached, end) if each is not None), default=None)
    return Scope(Window(after, up_to, is_init=pointer is None).bounds, pointer_at(delta, value))


def from_the_start(extraction: Extraction, delta: Delta) -> Extraction:
    """Still a delta and no init, but with its pointer before all values."""
    return replace(extraction, pointers=[pointer_at(delta, None)], reached=None)


def pointer_at(delta: Delta, value: Value | None) -> GenericPointer:
    return GenericPointer(
        type=delta.type, field=delta.field.casefold(), value=_text(value), label=label(value)
    )


def clock_reading(delta: Delta, now: datetime) -> Value:
    """N of a date or timestamp delta. A time without a zone counts as UTC, as it does in a field."""
    if delta.type == "date":
        return now.date()
    return now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)


def setback(
    delta: Delta, accumulates: bool, offset_in: Callable[[int], timedelta | None], ahead: timedelta
) -> timedelta:
    """How far N stays behind a wall clock that is `ahead` of UTC, around a change of that clock.

    Before summer time ends, rows with earlier times are still to come. After it begins, the intervals must
    reach back across the hour that was skipped.
    """
    if (offset := offset_in(0)) is None:  # Then any hour may be the one, unless it is UTC.
        return timedelta(hours=1) if abs(ahead) > _CLOCKS_DIFFER else timedelta()
    behind = sum(intervals(delta, accumulates)) if delta.type == "timestamp" else 0
    others = (offset_in(seconds) for seconds in (-behind, _LONGEST_CLOCK_CHANGE))
    return offset - min([offset, *(other for other in others if other is not None)])


def label(value: Value | None) -> str:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ", "seconds")
    return _text(value) or "the start"


def less(delta: Delta, value: Value | None, interval: int) -> Value | None:
    if value is None or not interval:
        return value
    if delta.type == "number":
        return value - interval
    return value - (timedelta(days=interval) if delta.type == "date" else timedelta(seconds=interval))


def _text(value: Value | None) -> str | None:
    if isinstance(value, date):
        return value.isoformat()
    return None if value is None else format(Decimal(value), "f")


def parsed(delta: Delta, text: str | None) -> Value | None:
    if text is None:
        return None
    if delta.type == "number":
        return Decimal(text) if "." in text else int(text)
    return date.fromisoformat(text) if delta.type == "date" else datetime.fromisoformat(text)
