import json
import sys
from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.outdated.activations import last_activation, marked_since
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.growth.previews import as_text, preview_of
from etlapp.loads.requests.holds.remedying import chosen_offer, take_remedy
from etlapp.terminal import requests
from etlapp.terminal.chains import carry_on_after
from etlapp.terminal.outdated import described


class Command(LoadlightCommand):
    help = "Takes a remedy that a request offers, and waits. Exit status as for run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        parser.add_argument(
            "remedy",
            type=int,
            nargs="?",
            metavar="NUMBER",
            help="As `show` lists them. Needed if there are several.",
        )
        parser.add_argument("--preview", action="store_true", help="Only show what it would change.")
        requests.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        offer = chosen_offer(lifecycle.find_request(options["request"]), options["remedy"], "")
        if options["preview"] or (offer.outlook.growth and not options["json"]):
            preview = preview_of(offer)
            print(json.dumps(preview) if options["json"] else as_text(preview), flush=True)
        if options["preview"]:
            return
        before = last_activation()
        request = take_remedy(
            options["request"], options["remedy"], shell_user(), offer.remedy.label, wait=requests.follow
        )
        requests.follow(request, with_successors=True)
        carry_on_after(request)
        for mark in marked_since(before):
            print(described(mark), file=sys.stderr if options["json"] else sys.stdout)
        requests.exit_with_result(request, options["json"])
