"""What the commands for a rebuild, an undo and a removal share."""

import json
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.loads.repairs.starting import Repair, start_preview, start_repair
from etlapp.terminal import requests


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--reason", default="", metavar="TEXT", help="Kept with the request.")
    parser.add_argument("--preview", action="store_true", help="Show the effect, and change nothing.")
    parser.add_argument(
        "--json", action="store_true", help="Print the request or the effect as one JSON object."
    )


def run(repair: Repair, options: Mapping[str, Any]) -> None:
    if options["preview"]:
        effect = preview(repair)
        print(json.dumps(effect) if options["json"] else effect_in_words(effect))
    else:
        requests.exit_with_result(start_repair(repair, shell_user(), options["reason"]), options["json"])


def preview(repair: Repair) -> dict[str, Any]:
    effect: dict[str, Any] = requests.result_of(start_preview(repair, shell_user()))
    return effect


def effect_in_words(effect: Mapping[str, Any]) -> str:
    return "\n".join(_lines(effect))


def _lines(effect: Mapping[str, Any]) -> Iterator[str]:
    yield (
        f"In {effect['target']}, {effect['new']:,} rows would be new, {effect['changed']:,} would change "
        f"and {effect['deleted']:,} would go."
    )
    for each in effect["movements"]:
        yield (
            f"  {each['field']} {each['unit']}".rstrip()
            + f": {each['before']} {each['change']} = {each['after']}"
        )
    yield from (f"It would be held: {text}" for text in effect["warnings"])
