import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import connection, transaction

_LOCK_KEY = 0x10AD11647
# SQLite waits for its lock by sleeping and trying again. This hands it from thread to thread at once.
_turn = threading.Lock()
os.register_at_fork(before=_turn.acquire, after_in_parent=_turn.release, after_in_child=_turn.release)


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction that no other change to requests and jobs overlaps. Keep it short: no file work.

    SQLite's IMMEDIATE transactions already are that, so both databases see the same order of events.
    """
    is_sqlite = connection.vendor == "sqlite"
    with _turn if is_sqlite and not connection.in_atomic_block else nullcontext(), transaction.atomic():
        if not is_sqlite:
            with connection.cursor() as cursor:
                # A process that freezes or is cut off in here must not stop all others for good.
                give_up = "set_config('idle_in_transaction_session_timeout', '60s', true)"
                cursor.execute(f"SELECT {give_up}, pg_advisory_xact_lock(%s)", [_LOCK_KEY])
        yield
