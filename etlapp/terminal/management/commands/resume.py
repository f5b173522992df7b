from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.automation import chains
from etlapp.command import LoadlightCommand
from etlapp.terminal.chains import exit_with_result


class Command(LoadlightCommand):
    help = "Goes on with a chain's last run, from its red steps, and waits. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("chain", metavar="CHAIN")
        parser.add_argument("--json", action="store_true", help="Print the run as one JSON object.")

    def handle(self, *args: Any, **options: Any) -> None:
        run = chains.latest_run(options["chain"])
        if run.is_open and chains.objection_to_resuming(run):
            run = chains.advance(run.pk)  # It has not failed, but was interrupted or is held.
        else:
            run = chains.resume(run.pk, shell_user())
        exit_with_result(run, options["json"])
