from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests


class Command(LoadlightCommand):
    help = "Runs a red request again and waits. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        parser.add_argument(
            "--current",
            action="store_true",
            help="Run every package on the active definitions, not the failed ones on the pinned.",
        )
        requests.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        request = lifecycle.restart(options["request"], shell_user(), options["current"])
        requests.exit_with_result(request, options["json"])
