"""What databases and their drivers report, as messages that name the cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from etlcore.databases.connections import Database
from etlcore.messages import Message, MessageError, MessageKind

BAD_URL = MessageKind("E", "DATABASE", 1)
NO_DRIVER = MessageKind("E", "DATABASE", 2)
UNREACHABLE = MessageKind("E", "DATABASE", 3)
LOGIN_REFUSED = MessageKind("E", "DATABASE", 4)
CONNECTION_LOST = MessageKind("E", "DATABASE", 5)
NO_TABLE = MessageKind("E", "DATABASE", 6)
NO_COLUMN = MessageKind("E", "DATABASE", 7)
NO_RIGHT = MessageKind("E", "DATABASE", 8)
LOCKED = MessageKind("E", "DATABASE", 9)
FULL = MessageKind("E", "DATABASE", 10)
REFUSED = MessageKind("E", "DATABASE", 11)

MAX_DETAIL = 1000

# Each cause by PostgreSQL's SQLSTATE, MariaDB's number or, where there is no code, the driver's words.
_CAUSES = [
    (
        LOGIN_REFUSED,
        r"28...|1045|1698|.*(authentication failed|no password supplied|role \S+ does not exist|pg_hba).*",
        "The login was refused",
        "Check the user, and enter the password again.",
    ),
    (
        UNREACHABLE,
        r"3D000|1049|200[235]|(connection (failed|timeout|is bad)|failed to resolve|unable to open).*"
        r"|file is not a database",
        "The database cannot be reached",
        "Check the URL, and that the server runs.",
    ),
    (
        CONNECTION_LOST,
        r"08...|57P0.|1053|1927|2006|2013|.*(server closed|connection is (closed|lost)|consuming input).*",
        "The connection was lost",
        "Try again once the database answers.",
    ),
    (NO_TABLE, r"42P01|3F000|1146|no such table.*", "A table is missing", "Check its name and schema."),
    (
        NO_COLUMN,
        r"42703|1054|no such column.*|.* has no column named .*",
        "A column is missing",
        "If the table has changed, change the definition to match.",
    ),
    (
        NO_RIGHT,
        r"42501|25006|1044|114[23]|1227|1419|1792|attempt to write a readonly.*",
        "A right is missing",
        "Ask the database's administrator for it.",
    ),
    (
        LOCKED,
        r"55P03|40P01|1205|1213|database (table )?is locked.*",
        "Another transaction holds a lock",
        "Try again when it has ended.",
    ),
    (FULL, r"53100|1021|1114|database or disk is full", "The database's disk is full", "Make room there."),
]


def failure(kind: MessageKind, database: Database, text: str) -> MessageError:
    return MessageError(Message(kind, f'Connection "{database.name}": {text}'))


@contextmanager
def explained(database: Database, doing: str = "") -> Iterator[None]:
    """Turns SQLAlchemy's and any driver's errors into MessageErrors. `doing` is like "reading orders"."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "orig", None) or error
        if not _is_from_driver(cause):
            raise
        # The original is not chained: a traceback in a log could show the password.
        raise _explain(cause, database, doing) from None


def _is_from_driver(error: BaseException) -> bool:
    """Every driver has these classes (PEP 249). Django's have the same names, and are Loadlight's own."""
    classes = [each for each in type(error).__mro__ if each.__name__ in ("DatabaseError", "InterfaceError")]
    return any(not each.__module__.startswith("django.") for each in classes)


def _explain(error: BaseException, database: Database, doing: str) -> MessageError:
    code, detail = getattr(error, "sqlstate", None) or "", str(error)
    if len(error.args) == 2 and isinstance(error.args[0], int):
        code, detail = map(str, error.args)
    detail = " ".join(database.masked(re.split(r"\nLINE [0-9]+:", detail)[0]).split())[:MAX_DETAIL]
    kind, cause, remedy = REFUSED, "The database refused", ""
    for known, pattern, *words in _CAUSES:
        if re.fullmatch(pattern, code or detail):
            kind, (cause, remedy) = known, words
            break
    when = f" while {doing}" if doing and kind not in (LOGIN_REFUSED, UNREACHABLE) else ""
    return failure(kind, database, f"{cause}{when}: {detail.rstrip('.?')}. {remedy}".strip())
