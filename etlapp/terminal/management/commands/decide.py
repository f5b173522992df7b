from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.models import Light
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests
from etlapp.terminal.chains import carry_on_after
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Sets a yellow request green or red, and waits until that has taken effect."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        parser.add_argument("light", choices=["green", "red"])
        parser.add_argument("--reason", required=True, metavar="TEXT", help="Kept with the request.")
        requests.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        light = options["light"]
        request = lifecycle.decide(options["request"], light, shell_user(), options["reason"])
        requests.follow(request, with_successors=True)
        carry_on_after(request)
        requests.print_request(request, options["json"])
        if light == Light.GREEN and request.light == Light.RED:
            raise LoadlightError(f"{request} was set green, but could not be published.")
