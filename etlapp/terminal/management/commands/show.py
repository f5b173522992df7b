from argparse import ArgumentParser
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests


class Command(LoadlightCommand):
    help = "Prints a request with its messages."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        requests.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        request = lifecycle.find_request(options["request"])
        requests.print_request(request, options["json"], most_of_a_kind=None)
