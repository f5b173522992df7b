from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads import lifecycle, terminal


class Command(LoadlightCommand):
    help = "Runs a load and waits. Exit status: 0 green, 1 red or refused, 3 yellow."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD")
        parser.add_argument("--file", type=Path, metavar="PATH", help="Read this file, not the usual one.")
        terminal.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        file = options["file"] and options["file"].absolute()
        request = lifecycle.start_request(options["load"], terminal.user_name(), file)
        terminal.exit_with_result(request, options["json"])
