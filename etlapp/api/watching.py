"""Answering when a request, a chain's run or a background task has stopped running."""

import threading
import time
from typing import Annotated

from ninja import Query

from etlapp.loads.models import BackgroundTask, ChainRun, Light, LoadRequest

LONGEST_WAIT = 60
_POLL_SECONDS = 0.2
# Each waiter holds one of the server's eight threads, and the pages need the others.
_waiters = threading.BoundedSemaphore(4)

Wait = Annotated[
    float,
    Query(
        ge=0, le=LONGEST_WAIT, description="While it is running, wait up to this many seconds for its end."
    ),
]


def _is_running(watched: LoadRequest | ChainRun | BackgroundTask) -> bool:
    return watched.is_open if isinstance(watched, BackgroundTask) else watched.light == Light.RUNNING


def wait_while_running(watched: LoadRequest | ChainRun | BackgroundTask, seconds: float) -> None:
    if not seconds or not _is_running(watched):
        return
    has_place = _waiters.acquire(blocking=False)
    deadline = time.monotonic() + (seconds if has_place else min(seconds, _POLL_SECONDS))
    try:
        while _is_running(watched) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            watched.refresh_from_db()
    finally:
        if has_place:
            _waiters.release()
