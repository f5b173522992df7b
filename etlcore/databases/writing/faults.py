"""How writing fails: with a message that names the destination."""

from etlcore.fields import Structure
from etlcore.messages import Message, MessageError, MessageKind

TABLE_DIFFERS = MessageKind("E", "DESTINATION", 3)
VALUE_WOULD_CHANGE = MessageKind("E", "DESTINATION", 4)


def fault(
    kind: MessageKind, structure: Structure, text: str, field: str = "", value: str = ""
) -> MessageError:
    return MessageError(Message(kind, f"Destination {structure.name}: {text}", field=field, value=value))
