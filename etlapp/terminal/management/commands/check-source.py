import csv
import json
import sys
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.dryruns.source_check import starting
from etlapp.loads.dryruns.source_check.starting import CheckSettings
from etlapp.modeling import catalog
from etlapp.terminal import requests, selections


class Command(LoadlightCommand):
    help = "Reads a source's first packages and keeps nothing. Exit status: 0 green, 1 red, 3 yellow."

    def add_arguments(self, parser: ArgumentParser) -> None:
        usual = CheckSettings()
        parser.add_argument("source", metavar="SOURCE")
        parser.add_argument("--mode", choices=starting.MODES, default=usual.mode)
        selections.add_argument(parser, "--select")
        parser.add_argument("--package-size", type=_count, default=usual.package_size, metavar="N")
        parser.add_argument("--packages", type=_count, default=usual.packages, metavar="N")
        parser.add_argument("--load", default="", help="A delta starts from this load's pointer.")
        parser.add_argument("--pointer", default="", metavar="VALUE", help="A delta starts from this value.")
        parser.add_argument("--json", action="store_true", help="Print rows and log as one JSON object.")

    def handle(self, *args: Any, **options: Any) -> None:
        given = {key: options[key] for key in ("mode", "package_size", "packages", "load", "pointer")}
        settings = CheckSettings.model_validate(
            given | {"selections": selections.by_field(options["select"])}
        )
        source = catalog.find("sources", options["source"])
        result = requests.result_of(starting.start(source, settings, shell_user()))
        if options["json"]:
            print(json.dumps(result))
        else:
            _print_rows(result)
            print("\n".join(_log_lines(result)), file=sys.stderr)
        sys.exit(requests.EXIT_STATUS[result["light"]])


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text)):
        raise ArgumentTypeError("Give a whole number from 1.")
    return int(text)


def _print_rows(result: dict[str, Any]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    names = [field["name"] for field in result["fields"]]
    writer.writerow(["__package", "__record", "__mode", *names, "__rejected"])
    for row in result["rows"]:
        writer.writerow(
            [row["package"], row["record"], row["mode"], *row["values"], " ".join(row["faults"].values())]
        )


def _log_lines(result: dict[str, Any]) -> list[str]:
    lines = [f"{each['type']} {each['id']} {each['number']:03} {each['text']}" for each in result["messages"]]
    if result["more_messages"]:
        lines.append(f"and {result['more_messages']:,} more messages")
    if result["delta_to"]:
        after = f"after {result['delta_from']}, " if result["delta_from"] else ""
        lines.append(f"Selected {after}up to {result['delta_to']}.")
    count = result["records"]
    lines.append(
        f"{result['source']}, {result['mode']}: {count['selected']:,} selected, "
        f"{count['rejected']:,} of them rejected, {count['filtered']:,} filtered. {_ending(result)}"
    )
    if len(result["rows"]) < count["selected"]:
        lines.append(f"{len(result['rows']):,} of the rows are printed.")
    return lines


def _ending(result: dict[str, Any]) -> str:
    if result["has_failed"]:
        return "It failed there."
    return "That is all." if result["is_whole"] else "It may have more."
