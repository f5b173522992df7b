import json
import sys
from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.contributions.recomputing.unverified import start_verifying
from etlapp.loads.outdated.status import out_of_date, report_of
from etlapp.terminal.outdated import described
from etlapp.terminal.requests import result_of


class Command(LoadlightCommand):
    help = "Lists the loads that are out of date, and why. Exit status 1 if there is one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="Print one JSON object.")

    def handle(self, *args: Any, **options: Any) -> None:
        task = start_verifying(shell_user())
        failures = result_of(task)["failures"] if task else {}
        for load, cause in failures.items():
            self.stderr.write(f"The load {load} is of an earlier release, and could not be verified. {cause}")
        marks = list(out_of_date().values())
        if options["json"]:
            self.stdout.write(json.dumps(report_of(marks)))
        elif marks or not failures:
            self.stdout.write("\n".join(map(described, marks)) or "All loads are up to date.")
        if marks or failures:
            sys.exit(1)
