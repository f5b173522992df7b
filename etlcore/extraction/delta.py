"""The bounds of a generic delta: P - L < x <= N - U, after which the pointer stands at N - U."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Self

from etlcore.definitions.sources import Delta
from etlcore.extraction.order import Order, Pointer, Scope
from etlcore.messages import Message, MessageError, MessageKind

OTHER_DELTA = MessageKind("E", "DELTA", 10)

Value = Any  # By the delta's type a date, a datetime in UTC, or an int or Decimal.

_SAFE_LOWER = {"date": 1, "timestamp": 1800, "number": 100}
_SAFE_UPPER = {"date": 1, "timestamp": 1800, "number": 0}


@dataclass(frozen=True)
class Window:
    after: Value | None  # Exclusive. None has no limit.
    up_to: Value | None  # None where the source has no number yet, so that no number is selected.
    is_init: bool  # It also takes the rows whose delta field is empty.

    @classmethod
    def of(cls, delta: Delta, bounds: dict[str, Any]) -> Self:
        return cls(_parsed(delta, bounds["after"]), _parsed(delta, bounds["up_to"]), bounds["is_init"])


def intervals(delta: Delta, accumulates: bool) -> tuple[int, int]:
    """L and U. Where reading a row again does no harm, the default looks back; elsewhere it holds back."""
    may_read_again = delta.image == "new_status" and not accumulates
    lower, upper = (_SAFE_LOWER[delta.type], 0) if may_read_again else (0, _SAFE_UPPER[delta.type])
    return lower if delta.lower is None else delta.lower, upper if delta.upper is None else delta.upper


def last_pointer(order: Order, delta: Delta) -> Pointer | None:
    """Where this request starts. A pointer that another kind of delta left is an error."""
    pointer = order.pointers[-1] if order.pointers else None
    if pointer and (pointer.get("type"), pointer.get("field", "")) != (delta.type, delta.field.casefold()):
        text = f'The delta of "{order.source}" has changed since the pointer was set. Reset the pointer.'
        raise MessageError(Message(OTHER_DELTA, text))
    return pointer


def delta_scope(order: Order, delta: Delta, present: Value | None, latest: Value | None = None) -> Scope:
    """`present` is N. Where two clocks are possible it is the earlier, and `latest` the other."""
    lower, upper = intervals(delta, order.accumulates)
    pointer = last_pointer(order, delta)
    start = _parsed(delta, pointer["value"]) if pointer else None
    reached = _parsed(delta, order.reached["value"]) if pointer and order.reached else None
    end = _less(delta, present, upper)
    may_read_ahead = latest is not None and delta.image == "new_status" and not order.accumulates
    after, up_to = _less(delta, start, lower), _less(delta, latest, upper) if may_read_ahead else end
    value = max((each for each in (start, reached, end) if each is not None), default=None)
    return Scope(
        {"after": _text(after), "up_to": _text(up_to), "is_init": pointer is None},
        {"type": delta.type, "field": delta.field.casefold(), "value": _text(value), "label": label(value)},
    )


def clock_reading(delta: Delta, now: datetime) -> Value:
    """N of a date or timestamp delta. A time without a zone counts as UTC, as it does in a field."""
    if delta.type == "date":
        return now.date()
    return now.astimezone(UTC) if now.tzinfo else now.replace(tzinfo=UTC)


def label(value: Value | None) -> str:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ", "seconds")
    return _text(value) or "the start"


def _less(delta: Delta, value: Value | None, interval: int) -> Value | None:
    if value is None or not interval:
        return value
    if delta.type == "number":
        return value - interval
    return value - (timedelta(days=interval) if delta.type == "date" else timedelta(seconds=interval))


def _text(value: Value | None) -> str | None:
    if isinstance(value, date):
        return value.isoformat()
    return None if value is None else format(Decimal(value), "f")


def _parsed(delta: Delta, text: str | None) -> Value | None:
    if text is None:
        return None
    if delta.type == "number":
        return Decimal(text) if "." in text else int(text)
    return date.fromisoformat(text) if delta.type == "date" else datetime.fromisoformat(text)
