"""The disk space that an installation takes."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import connection

_DATABASE_SIZE = {
    "postgresql": "SELECT pg_database_size(current_database())",
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()",
}


@dataclass(frozen=True)
class Space:
    """In bytes."""

    data: int
    uploads: int
    database: int
    free: int


def space_in_use() -> Space:
    with connection.cursor() as cursor:
        cursor.execute(_DATABASE_SIZE[connection.vendor])
        [database] = cursor.fetchone()
    disk = shutil.disk_usage(settings.DATA_ROOT if settings.DATA_ROOT.exists() else settings.HOME)
    return Space(_size_of(settings.DATA_ROOT), _size_of(settings.HOME / "uploads"), database, disk.free)


def _size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(parent, name).stat().st_size
    return size
