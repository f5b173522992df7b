from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.outdated.keeping import keep, outcome_of


class Command(LoadlightCommand):
    help = "Leaves the history of a load that is out of date as it is, and clears the mark."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD")
        parser.add_argument(
            "--keep", action="store_true", required=True, help="Leave history as it is, and clear the mark."
        )
        parser.add_argument(
            "--reason", default="", metavar="TEXT", help="For the audit log. --keep needs one."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(outcome_of(options["load"], keep(options["load"], shell_user(), options["reason"])))
