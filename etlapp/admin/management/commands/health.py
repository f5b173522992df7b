from argparse import ArgumentParser
from http.client import HTTPConnection
from typing import Any

from django.conf import settings

from etlapp import heartbeats
from etlapp.admin.listening import LOOPBACK
from etlapp.command import LoadlightCommand
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Exits with 0 if that process runs on this host and reaches the database."
    sets_up_home = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("process", choices=["web", "worker", "sweeper"])

    def handle(self, *args: Any, **options: Any) -> None:
        process = options["process"]
        if process == "web":
            if not _web_answers():
                remedy = "Look at its output, or set LOADLIGHT_PORT if it has another"
                raise LoadlightError(
                    f"No web process on port {settings.WEB_PORT} of this host is well. {remedy}."
                )
        elif not heartbeats.is_alive(process):
            raise LoadlightError(f"No {process} process on this host is well. Look at its output.")


def _web_answers() -> bool:
    web = HTTPConnection(LOOPBACK, settings.WEB_PORT, timeout=5)
    try:
        web.request("GET", "/healthz")
        return web.getresponse().status == 200
    except OSError:
        return False
    finally:
        web.close()
