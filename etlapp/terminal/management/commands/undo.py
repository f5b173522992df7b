from argparse import ArgumentParser
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.repairs.starting import Repair
from etlapp.terminal import repairs, requests


class Command(LoadlightCommand):
    help = "Takes one request out of its target and keeps the later ones. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        repairs.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        repairs.run(Repair(action="undo", request=options["request"]), options)
