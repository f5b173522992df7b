"""A sign of life that a container's health check can read without a port."""

import socket
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings

SILENT_SECONDS = 30


def note_alive(role: str) -> None:
    with suppress(OSError):  # A full disk then shows as a failed health check.
        _file(role).parent.mkdir(exist_ok=True)
        _file(role).touch()


def is_alive(role: str) -> bool:
    return _file(role).exists() and time.time() - _file(role).stat().st_mtime < SILENT_SECONDS


def _file(role: str) -> Path:
    return settings.HOME / "alive" / f"{role}@{socket.gethostname()}"
