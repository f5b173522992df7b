"""What `run --simulate` does."""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any, NoReturn

from django.core.management import CommandError

from etlapp.access.acting import shell_user
from etlapp.loads.dryruns.simulation.report import as_text
from etlapp.terminal import requests
from etlapp.terminal.chains import is_chain
from etlcore.errors import LoadlightError

DEFAULT_RECORDS = 100_000


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("simulation")
    group.add_argument("--simulate", action="store_true", help="Run the drafts, and write nothing.")
    group.add_argument(
        "--records", type=_records, metavar="N|all", help=f"How many to cover. Default: {DEFAULT_RECORDS:,}."
    )
    group.add_argument("--package", type=_positive, metavar="N", help="Show the steps of this package.")
    group.add_argument("--full", action="store_true", help="Read the whole source, not the next delta.")


def is_wanted(options: dict[str, Any]) -> bool:
    given = [f"--{name}" for name in ("records", "package", "full") if options[name]]
    if given and not options["simulate"]:
        raise CommandError(f"{given[0]} goes only with --simulate.", returncode=2)
    return options["simulate"]


def exit_with_result(options: dict[str, Any]) -> NoReturn:
    from etlapp.loads.dryruns.simulation.starting import (  # A plain run does without its checks.
        Settings,
        start,
    )

    if is_chain(options["load"]):
        raise LoadlightError(f"{options['load']} is a chain. Simulate its loads one by one.")
    settings = Settings(
        load=options["load"],
        records=None if options["records"] == "all" else options["records"] or DEFAULT_RECORDS,
        package=options["package"],
        is_full=options["full"],
        file=str(options["file"].absolute()) if options["file"] else "",
    )
    result = requests.result_of(start(settings, shell_user()))
    print(json.dumps(result) if options["json"] else as_text(result))
    sys.exit(requests.EXIT_STATUS[result["light"]])


def _records(text: str) -> int | str:
    return text if text == "all" else _positive(text)


def _positive(text: str) -> int:
    digits = text.replace(",", "").replace("_", "")
    if not (digits.isascii() and digits.isdigit() and 0 < int(digits) < 10**12):
        raise ArgumentTypeError(f'"{text}" is no whole number from 1.')
    return int(digits)
