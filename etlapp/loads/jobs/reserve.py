"""A file that holds some disk space, and gives it to the database when the home's disk is full.

SQLite could otherwise not even record that a request has failed, or been cancelled.
"""

import os
import shutil
from contextlib import suppress

from django.conf import settings
from django.db import connection

RESERVE_BYTES = 4_000_000
_NEARLY_FULL = 1_000_000


def is_home_full() -> bool:
    return shutil.disk_usage(settings.HOME).free < _NEARLY_FULL


def mind_reserve() -> None:
    """Gives the space up if the disk is full, and takes it again once there is room."""
    if connection.vendor != "sqlite":
        return
    reserve = settings.HOME / "reserve"
    with suppress(OSError):  # Another process has been quicker, or the room has gone again.
        if is_home_full():
            reserve.unlink()
        elif not reserve.exists() and shutil.disk_usage(settings.HOME).free > 3 * RESERVE_BYTES:
            with reserve.open("xb") as file:
                file.write(os.urandom(RESERVE_BYTES))  # A file system may compress zeros to nothing.
