"""Asserting that a caller holds a lock, without asking the database."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class HeldLock(threading.local):
    """Each thread has its own transaction, and so its own answer."""

    def __init__(self, taken_by: str) -> None:
        self._taken_by, self._depth = taken_by, 0

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Enter it inside the transaction, as what runs on commit has the lock no more."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def required(self, function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def checked(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
            if not self._depth:
                name = f"{function.__module__}.{function.__qualname__}"
                raise AssertionError(f"{name} must be called inside `with {self._taken_by}():`.")
            return function(*args, **options)

        return checked
