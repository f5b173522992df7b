"""ctx.monitor: the messages that a routine sends."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from etlcore.errors import LoadlightError
from etlcore.fields import RECORD
from etlcore.messages import KEPT_OF_EACH_KIND
from etlcore.routines.places import Place, place_of
from etlcore.routines.runtime.records import Record

MAX_KINDS = 1000
_MAX_ID = 20
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_CURRENT_RECORD: Any = object()

Kind = tuple[str, str, int]
Row = Mapping[str, Any]


class Monitor:
    """Counts every message. Passes on the first of each kind, and each record's first error."""

    def __init__(self) -> None:
        self._counts: Counter[Kind] = Counter()
        self._begin(Place(()))

    def error(self, text: str, id: str = "ZZZ", number: int = 1, records: Any = _CURRENT_RECORD) -> None:
        self._send("E", text, id, number, records)

    def warning(self, text: str, id: str = "ZZZ", number: int = 1, records: Any = _CURRENT_RECORD) -> None:
        self._send("W", text, id, number, records)

    def info(self, text: str, id: str = "ZZZ", number: int = 1, records: Any = _CURRENT_RECORD) -> None:
        self._send("I", text, id, number, records)

    def _begin(self, running: Place) -> None:
        self._running = running
        self._current: Callable[[], Row] = dict  # A field routine's runner points this at its record.
        self._messages: list[tuple[Kind, str, int | None, Place]] = []
        self._only_counted: Counter[Kind] = Counter()
        self._rejected: set[int | None] = set()

    def _report(self) -> dict[str, Any] | None:
        if not self._messages and not self._only_counted:
            return None
        return {"messages": self._messages, "only_counted": list(self._only_counted.items())}

    def _send(self, message_type: str, text: Any, message_id: Any, number: Any, records: Any) -> None:
        kind = (message_type, _checked_id(message_id), _checked_number(number))
        if kind not in self._counts and len(self._counts) >= MAX_KINDS:
            raise LoadlightError(
                f"A package may send {MAX_KINDS:,} combinations of message id and number. "
                "Put values into the text, not into the id."
            )
        text, sender = str(text), None
        names = _PLACEHOLDER.findall(text)
        is_current = records is _CURRENT_RECORD or records is None or isinstance(records, Record)
        for row in [self._current()] if is_current else _rows(records, names):
            record = record_number(row)
            self._counts[kind] += 1
            rejects = message_type == "E" and record not in self._rejected
            if self._counts[kind] > KEPT_OF_EACH_KIND and not rejects:
                self._only_counted[kind] += 1
                continue
            if rejects:
                self._rejected.add(record)
            sender = sender or _caller() or self._running
            self._messages.append((kind, storable(filled(text, row) if names else text), record, sender))


def record_number(row: Row) -> int | None:
    number = row.get(RECORD)
    if pd.isna(number):
        return None
    if (
        not isinstance(number, int | np.integer | float | Decimal)
        or not 0 < number < 2**62
        or number != int(number)
    ):
        raise LoadlightError(f"{number!r} is no record's number. Leave the column RECORD as it is.")
    return int(number)


def filled(text: str, row: Row) -> str:
    """Braces around anything but a field's name stay as they are."""

    def value_of(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name not in row:
            name = next((known for known in row if str(known).casefold() == name.casefold()), name)
        return _shown(row[name]) if name in row else placeholder[0]

    return _PLACEHOLDER.sub(value_of, text)


def storable(text: str) -> str:
    """Without what neither UTF-8 nor a database can hold."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def _shown(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _rows(records: Any, names: list[str]) -> Iterable[Row]:
    if isinstance(records, pd.DataFrame):
        wanted = {name.casefold() for name in (RECORD, *names)}
        columns = {
            name: column.tolist() for name, column in records.items() if str(name).casefold() in wanted
        }
        return ({name: values[row] for name, values in columns.items()} for row in range(len(records)))
    if isinstance(records, pd.Series) and records.name == RECORD:
        return _rows(records.to_frame(), names)
    is_several = isinstance(records, list | tuple) and not hasattr(records, "_asdict")
    return [_row(record) for record in (records if is_several else [records])]


def _row(record: Any) -> Row:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, pd.Series) and RECORD in record.index:
        return record.to_dict()
    if hasattr(record, "_asdict"):
        return record._asdict()
    if isinstance(record, Integral) and not isinstance(record, bool):
        return {RECORD: record}
    raise LoadlightError(
        f'"records" takes rows of the package, as in records=package[mask], not a {type(record).__name__}.'
    )


def _checked_id(message_id: Any) -> str:
    if not isinstance(message_id, str) or not 0 < len(message_id) <= _MAX_ID or not message_id.isprintable():
        raise LoadlightError(f"A message's id is text of 1 to {_MAX_ID} characters, not {message_id!r}.")
    return message_id


def _checked_number(number: Any) -> int:
    digits = str(number)  # SAP writes "001".
    if not (digits.isascii() and digits.isdigit() and 1 <= int(digits) <= 999):
        raise LoadlightError(f"A message's number is a whole number from 1 to 999, not {number!r}.")
    return int(digits)


def _caller() -> Place | None:
    frame = inspect.currentframe()
    while frame:
        if place := place_of(frame.f_code.co_filename, frame.f_lineno):
            return place
        frame = frame.f_back
    return None
