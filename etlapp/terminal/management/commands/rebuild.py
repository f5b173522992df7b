from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.outdated.keeping import keep, outcome_of
from etlapp.loads.repairs.starting import Repair
from etlapp.terminal import repairs, selections
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Recomputes what a load has written, on the current definitions. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD")
        selections.add_argument(parser, "--where")
        parser.add_argument(
            "--keep", action="store_true", help='Leave history as it is, and clear the mark "out of date".'
        )
        repairs.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        load, selection = options["load"], selections.by_field(options["where"])
        if not options["keep"]:
            repairs.run(Repair(action="rebuild", load=load, selection=selection), options)
        elif selection or options["preview"]:
            raise LoadlightError("--keep changes no row, so it takes neither --where nor --preview.")
        else:
            self.stdout.write(outcome_of(load, keep(load, shell_user(), options["reason"])))
