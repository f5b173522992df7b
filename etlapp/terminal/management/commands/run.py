from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.models import LoadRequest
from etlapp.loads.requests import lifecycle
from etlapp.terminal import requests, simulation
from etlapp.terminal.chains import is_chain, run_chain
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Runs a load or a chain and waits. Exit status: 0 green, 1 red or refused, 3 yellow."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD|CHAIN")
        parser.add_argument("--file", type=Path, metavar="PATH", help="Read this file, not the usual one.")
        kind = parser.add_mutually_exclusive_group()
        kind.add_argument(
            "--no-data", action="store_true", help="Init a delta: set its pointer, read nothing."
        )
        kind.add_argument("--repeat", action="store_true", help="Start where the last delta started.")
        parser.add_argument("--yes", action="store_true", help="Let a repeat delete what it reads again.")
        requests.add_json_argument(parser)
        simulation.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        name, user = options["load"], shell_user()
        unusual = "--no-data" if options["no_data"] else "--repeat" if options["repeat"] else ""
        if simulation.is_wanted(options):
            if unusual:
                raise CommandError(f"{unusual} cannot be simulated. Leave out one of the two.", returncode=2)
            simulation.exit_with_result(options)
        if is_chain(name):
            if unusual:
                raise LoadlightError(f'{unusual} applies to one load, and "{name}" is a chain. Leave it out.')
            run_chain(name, options)
        file = options["file"] and options["file"].absolute()
        if unusual:
            request = _start_unusual_delta(name, user, file, options)
        else:
            request = lifecycle.start_request(name, user, file)
        requests.exit_with_result(request, options["json"])


def _start_unusual_delta(name: str, user: str, file: Path | None, options: dict[str, Any]) -> LoadRequest:
    # These bring in the engine, whose import would triple the time that an ordinary run takes to start.
    from etlapp.loads.requests.deleting.rollback import UnconfirmedError
    from etlapp.loads.requests.pointers.actions import DeltaLoad

    if options["no_data"]:
        return DeltaLoad(name).init_without_data(user, file)
    if file:
        raise LoadlightError("A repeat reads what the last delta read. Leave out --file.")
    try:
        return DeltaLoad(name).repeat(user, None if options["yes"] else ())
    except UnconfirmedError as refusal:
        raise LoadlightError(f"{refusal}\nTo go ahead: loadlight run {name} --repeat --yes") from refusal
