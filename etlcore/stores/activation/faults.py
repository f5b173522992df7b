"""Why an activation is refused."""

from collections.abc import Sequence

import pyarrow as pa

from etlcore.casting import as_text, quoted
from etlcore.fields import Field, Structure
from etlcore.messages import Message, MessageError, MessageKind

OVERFLOW = MessageKind("E", "STORE", 1)
OVERLAP = MessageKind("E", "STORE", 2)
REVERSED_INTERVAL = MessageKind("E", "STORE", 3)
WRONG_MODE = MessageKind("E", "STORE", 4)
STORE_CHANGED = MessageKind("E", "STORE", 5)
NO_RESOURCES = MessageKind("E", "STORE", 6)


def fault(
    kind: MessageKind, structure: Structure, text: str, field: str = "", value: str = ""
) -> MessageError:
    return MessageError(Message(kind, f"Store {structure.name}: {text}", field=field, value=value))


def key_text(row: pa.Table, names: Sequence[str]) -> str:
    return ", ".join(f"{name} {quoted(as_text(row[name])[0].as_py() or '')}" for name in names)


def overflow(structure: Structure, field: Field, row: pa.Table) -> MessageError:
    total = row[field.name][0].as_py()
    value = str(total) if isinstance(total, int | float) else f"{total:f}"
    text = (
        f"field {field.name} would come to {value} for the key {key_text(row, structure.key)}, "
        f"which does not fit {field.type}. Widen the field and try again."
    )
    return fault(OVERFLOW, structure, text, field.name, value)
