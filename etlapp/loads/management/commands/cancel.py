from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.requests import lifecycle, terminal


class Command(LoadlightCommand):
    help = "Stops a queued, running or waiting request, and turns it red."

    def add_arguments(self, parser: ArgumentParser) -> None:
        terminal.add_request_argument(parser)
        terminal.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        request = lifecycle.cancel(options["request"], shell_user())
        terminal.follow(request, with_successors=True)
        terminal.print_request(request, options["json"])
