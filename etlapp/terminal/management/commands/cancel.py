from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests


class Command(LoadlightCommand):
    help = "Stops a queued, running or waiting request, and turns it red."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        requests.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        request = lifecycle.cancel(options["request"], shell_user())
        requests.follow(request, with_successors=True)
        requests.print_request(request, options["json"])
