"""What an installation consists of, for the System page and its command."""

import platform
from collections.abc import Iterable
from importlib.metadata import version
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection

from etlapp.loads.jobs import background
from etlapp.loads.jobs.isolation import database_file
from etlapp.loads.locking import exclusive
from etlapp.loads.models import BackgroundTask
from etlcore.definitions.flow import Flow

_LIBRARIES = ("Django", "Celery", "pandas", "pyarrow", "DuckDB")


def facts() -> dict[str, str]:
    """None of them holds a password."""
    return {
        "Loadlight": version("loadlight"),
        "Python": platform.python_version(),
        "Libraries": ", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
        "Home": str(settings.HOME),
        "Database": _database(),
        "Broker": _broker(),
    }


class CheckIsolation(background.Arguments):
    kind = "isolation"

    def draft_code(self, subject: str) -> Iterable[Flow]:
        return ()


def last_check() -> BackgroundTask | None:
    return CheckIsolation.latest()


def start_check(user: str) -> BackgroundTask:
    with exclusive():
        last = last_check()
        return last if last and last.is_open else background.start(CheckIsolation(), user)


def _database() -> str:
    release = ".".join(map(str, connection.get_database_version()))
    place = database_file() or "{NAME} on {HOST}".format_map(connection.settings_dict)
    return f"{connection.display_name} {release}, {place}"


def _broker() -> str:
    if not settings.REDIS_URL:
        return f"Files in {settings.HOME / 'broker'}"
    return f"Redis on {urlsplit(settings.REDIS_URL).hostname or 'a local socket'}"
