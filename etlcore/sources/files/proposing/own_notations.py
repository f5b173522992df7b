"""Finds the columns that are written in another notation than the rest of their file."""

from collections import defaultdict
from collections.abc import Iterator

from etlcore.casting import NO_DATE, NO_NUMBER
from etlcore.fields import Structure
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.remedies import Setting
from etlcore.staging.notation.dates import DAY_FIRST, MONTH_FIRST, is_date
from etlcore.staging.notation.numbers import is_number

OWN_NOTATION = MessageKind("W", "FILE", 113)  # Only a proposal says it, never a request.

_LOOKED_AT = 50
_MARKS = {".": "a decimal point", ",": "a decimal comma"}
_ORDERS = {DAY_FIRST: "the day first", MONTH_FIRST: "the month first"}


def own_notations(structure: Structure, log: MessageLog) -> Iterator[Message]:
    """One for each field whose rejected cells all fit one other notation."""
    rejected = defaultdict(list)
    for message in log.kept:
        if message.kind.id == "VALUE" and message.kind.number in (NO_NUMBER, NO_DATE):
            rejected[message.field].append(message.value.strip())
    for name, cells in rejected.items():
        field = structure[name]
        if not (field.type.is_number or field.type.kind == "date"):
            continue
        key, answers, fits = (
            ("decimal", _MARKS, is_number) if field.type.is_number else ("date_format", _ORDERS, is_date)
        )
        matching = [each for each in answers if all(fits(cell, each) for cell in cells[:_LOOKED_AT])]
        if len(matching) == 1 and not getattr(field, key):
            words = answers[matching[0]]
            remedy = Setting(
                f"{name} has {words}", ("sources", structure.name, "fields", name, key), matching[0]
            )
            text = (
                f"Cells of {name} have {words}, unlike the rest of the file. Is the whole column written so?"
            )
            yield Message(OWN_NOTATION, text, remedies=(remedy,))
