import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from typing import Any

from django.template.defaultfilters import pluralize

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.dryruns.verification import starting
from etlapp.loads.dryruns.verification.starting import Verified
from etlapp.modeling import catalog
from etlapp.terminal import requests

MOST_PRINTED = 50
KINDS = {"changed": "", "missing": " is missing from the target", "surplus": " should not be in the target"}


class Command(LoadlightCommand):
    help = "Recomputes a load's target from its whole source, and lists what differs. Exit 0 if nothing does."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD")
        parser.add_argument("--json", action="store_true", help="Print the result as one JSON object.")

    def handle(self, *args: Any, **options: Any) -> None:
        load = catalog.find("loads", options["load"]).name
        result: Verified = requests.result_of(starting.start(load, shell_user()))
        self.stdout.write(json.dumps(result) if options["json"] else "\n".join(_lines(result)))
        sys.exit(0 if result["ok"] else 1)


def _lines(result: Verified) -> Iterator[str]:
    records = result["records"]["read"]
    read = f"{records:,} record{pluralize(records)} of {result['source']}, as of request {result['request']}"
    count = result["differing_keys"]
    verdict = f"{count:,} {'key differs' if count == 1 else 'keys differ'}" if count else "No difference"
    yield f"{verdict} in {result['target']}, recomputed from {read}."
    yield from _differences(result, "in the target", "recomputed")
    if cut := result["cut"]:
        whole, small = cut["sizes"]
        sizes = f"in one package of {whole:,} records and in packages of {small:,}"
        if cut["routines"]:
            yield f"The result of {' or '.join(cut['routines'])} depends on the cut: it differs {sizes}."
            yield from [f"  {cut['error']}"] if cut["error"] else _differences(cut, "in many", "in one")
            yield 'Give the load a "semantic_key" that keeps together the records that the routine relates.'
        else:
            yield f"A sample gives the same result {sizes}."
    yield from result["notes"]


def _differences(found: Mapping[str, Any], held: str, due: str) -> Iterator[str]:
    printed = found["differences"][:MOST_PRINTED]
    for difference in printed:
        key = ", ".join(f'{name} "{value}"' for name, value in difference["key"].items()) or "The total"
        yield f"  {key}{KINDS[difference['kind']]}"
        for name, values in difference["fields"].items():
            by = f" (difference {values['difference']})" if values["difference"] else ""
            target, recomputed = values["target"] or "empty", values["recomputed"] or "empty"
            yield f"    {name}: {target} {held}, {recomputed} {due}{by}"
    if more := found["differing_keys"] - len(printed):
        yield f"  ... and {more:,} more"
