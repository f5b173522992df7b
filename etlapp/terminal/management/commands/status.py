import json
import sys
from argparse import ArgumentParser
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.outdated.status import out_of_date, report_of
from etlapp.terminal.outdated import described


class Command(LoadlightCommand):
    help = "Lists the loads that are out of date, and why. Exit status 1 if there is one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="Print one JSON object.")

    def handle(self, *args: Any, **options: Any) -> None:
        marks = list(out_of_date().values())
        if options["json"]:
            self.stdout.write(json.dumps(report_of(marks)))
        else:
            self.stdout.write("\n".join(map(described, marks)) or "All loads are up to date.")
        if marks:
            sys.exit(1)
