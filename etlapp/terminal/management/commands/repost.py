from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests


class Command(LoadlightCommand):
    help = "Loads the records of a load's error stack, and waits. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD")
        requests.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        request = lifecycle.repost(options["load"], shell_user())
        requests.exit_with_result(request, options["json"])
