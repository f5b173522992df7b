from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

_LOCK_KEY = 0x10AD11647


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction that no other change to requests and jobs overlaps. Keep it short: no file work.

    SQLite's IMMEDIATE transactions already are that, so both databases see the same order of events.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_KEY])
        yield
