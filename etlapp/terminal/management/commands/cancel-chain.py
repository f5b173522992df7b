from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.automation import chains
from etlapp.command import LoadlightCommand
from etlapp.terminal.chains import print_run


class Command(LoadlightCommand):
    help = "Stops a chain's run and its running requests."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("chain", metavar="CHAIN")
        parser.add_argument("--json", action="store_true", help="Print the run as one JSON object.")

    def handle(self, *args: Any, **options: Any) -> None:
        run = chains.cancel(chains.latest_run(options["chain"]).pk, shell_user())
        print_run(run, options["json"])
