import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from django.conf import settings
from django.db import connection, transaction

from etlapp.held_locks import HeldLock

_LOCK_KEY = 0x10AD11647
_held = HeldLock("exclusive")

needs_exclusive = _held.required


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction that no other change to requests and jobs overlaps. Keep it short: no file work.

    SQLite's IMMEDIATE transactions already are that, so both databases see the same order of events.
    """
    with _locked_transaction(), _held.noted():
        yield


def _locked_transaction() -> AbstractContextManager[None]:
    if connection.vendor == "postgresql":
        return _with_advisory_lock()
    return transaction.atomic() if connection.in_atomic_block else _in_turn()


@contextmanager
def _with_advisory_lock() -> Iterator[None]:
    with transaction.atomic():
        with connection.cursor() as cursor:
            # A process that freezes or is cut off in here must not stop all others for good.
            give_up = "set_config('idle_in_transaction_session_timeout', '60s', true)"
            cursor.execute(f"SELECT {give_up}, pg_advisory_xact_lock(%s)", [_LOCK_KEY])
        yield


@contextmanager
def _in_turn() -> Iterator[None]:
    """SQLite waits for its lock by sleeping and trying again, so among many writers some never get it.

    The kernel's lock keeps a queue, and has no time limit to run into.
    """
    with (settings.HOME / "writers.lock").open("a") as turn:
        pass_on = partial(fcntl.flock, turn, fcntl.LOCK_UN)
        fcntl.flock(turn, fcntl.LOCK_EX)
        try:
            with transaction.atomic():
                transaction.on_commit(pass_on)  # Before the other callbacks, which talk to the broker.
                yield
        finally:
            pass_on()
