"""What the commands for a rebuild, an undo and a removal share."""

import json
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.loads.repairs.starting import Repair, effect_of, start_preview, start_repair
from etlapp.loads.repairs.wording import counted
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
    return effect_of(requests.result_of(start_preview(repair, shell_user())))


def effect_in_words(effect: Mapping[str, Any]) -> str:
    return "\n".join(_lines(effect))


def _lines(effect: Mapping[str, Any]) -> Iterator[str]:
    target, is_table = effect["target"], effect["kind"] == "upserted"
    counts = {"be new": effect["new"], "change": effect["changed"], "go": effect["deleted"]}
    if is_table:
        counts = {"be inserted or overwritten": effect["new"], "be deleted": effect["deleted"]}
    *others, last = [f"{counted(n)} would {verb}" for verb, n in counts.items() if n] or [
        "no row would change"
    ]
    yield f"In {target}, {', '.join(others)}{' and ' if others else ''}{last}."
    for each in effect["movements"]:
        moved = f"{each['before']} -> {each['after']} ({each['change']})"
        yield (
            f"  {each['field']} {each['unit']}".rstrip()
            + f": {each['after'] + ' sent' if is_table else moved}"
        )
    if rejected := effect["records"]["rejected"]:
        yield f"{counted(rejected, 'record')} would be rejected, and go to the error stack."
    yield from (f"It would be held: {text}" for text in effect["warnings"])
    for each in effect["loads_behind"] if any(counts.values()) else ():
        if each["mode"] == "full":
            yield f"{each['load']} is a full load, so what it wrote stays until you rebuild it."
        else:
            yield f"{each['load']} gets the difference with its next request."
