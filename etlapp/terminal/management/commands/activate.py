from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.models import Job, LoadRequest, State
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Activates the loaded requests of a store together, and waits."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("store", metavar="STORE")

    def handle(self, *args: Any, **options: Any) -> None:
        loaded = lifecycle.activate_store(options["store"], shell_user())
        last = loaded[-1]
        requests.wait_while_any(LoadRequest.objects.filter(target=last.target, jobs__kind=Job.Kind.ACTIVATE))
        last.refresh_from_db()
        if last.state != State.PUBLISHED:
            failure = (
                last.messages.filter(type="E", package=None).last() or "A request was deleted meanwhile."
            )
            raise LoadlightError(f"Nothing was activated. {failure}")
        numbers = ", ".join(str(request.pk) for request in loaded)
        self.stdout.write(f"Activated in {last.target.name}: request {numbers}.")
