from argparse import ArgumentParser
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.repairs.starting import Repair
from etlapp.terminal import repairs, selections
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Removes the rows of a selection from a store. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("store", metavar="STORE")
        selections.add_argument(parser, "--where", required=True)
        parser.add_argument(
            "--yes", action="store_true", help="Remove them. Otherwise the effect is only shown."
        )
        repairs.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        repair = Repair(
            action="remove", store=options["store"], selection=selections.by_field(options["where"])
        )
        repairs.run(repair, options | {"preview": options["preview"] or not options["yes"]})
        if not options["preview"]:
            needs = "--yes" if options["reason"].strip() else "--reason TEXT --yes"
            raise LoadlightError(f"Nothing was removed. To remove these rows, add {needs}.")
