"""Whether a cube's totals still fit once requests are taken out, which may have offset the others.

Finding out may take a scan of the cube. The transaction that needs it is then given up, and repeated after
the scan, so that the lock is not held meanwhile.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from etlapp.loads.warehouse import storage
from etlcore.errors import LoadlightError
from etlcore.fields import Structure
from etlcore.messages import MessageError
from etlcore.stores.activation.cube import check_totals, may_overflow
from etlcore.stores.state import StoreState

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_scanned: ContextVar[list[tuple[Structure, StoreState]] | None] = ContextVar("scanned", default=None)


class _NotScannedError(Exception):
    """Its arguments are the cube's structure and state."""


def require_totals_to_fit(structure: Structure, state: StoreState) -> None:
    if may_overflow(structure, state.parts) and (structure, state) not in (_scanned.get() or ()):
        raise _NotScannedError(structure, state)


def scans_outside_lock(deletion: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function that takes the lock and, under it, deletes requests."""

    @wraps(deletion)
    def repeated(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        if _scanned.get() is not None:  # A caller holds the lock, and does the repeating.
            return deletion(*args, **options)
        scanned: list[tuple[Structure, StoreState]] = []
        token = _scanned.set(scanned)
        try:
            while True:
                try:
                    return deletion(*args, **options)
                except _NotScannedError as wanted:
                    _scan(*wanted.args)
                    scanned.append(wanted.args)
        finally:
            _scanned.reset(token)

    return repeated


def _scan(structure: Structure, state: StoreState) -> None:
    try:
        check_totals(storage(), structure, state.parts)
    except MessageError as error:
        text = f"Nothing was deleted, as the remaining requests would overflow. {error}"
        raise LoadlightError(text) from error
