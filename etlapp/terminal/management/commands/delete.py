from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.repairs.objections import objection_to_undo
from etlapp.loads.requests import lifecycle
from etlapp.loads.requests.deleting import outbound, rollback
from etlapp.terminal import requests
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Takes a request back out of its target."

    def add_arguments(self, parser: ArgumentParser) -> None:
        requests.add_request_argument(parser)
        parser.add_argument("--yes", action="store_true", help="Also delete the requests that build on it.")
        parser.add_argument("--reason", default="", metavar="TEXT", help="Kept with the request.")

    def handle(self, *args: Any, **options: Any) -> None:
        number, confirmed = options["request"], None if options["yes"] else ()
        try:
            deleted = rollback.delete_request(number, shell_user(), confirmed, options["reason"])
        except rollback.UnconfirmedError as refusal:
            ways = f"To delete them all: loadlight delete {number} --yes"
            if not objection_to_undo(lifecycle.find_request(number)):
                ways += f"\nTo take out only this one: loadlight undo {number} --reason TEXT"
            raise LoadlightError(f"{refusal}\n{ways}") from refusal
        requests.follow(lifecycle.find_request(number), with_successors=True)
        self.stdout.write(f"Deleted request{'s' if len(deleted) > 1 else ''} {', '.join(map(str, deleted))}.")
        for number in deleted:
            if note := outbound.note_after_deletion(lifecycle.find_request(number)):
                self.stdout.write(note)
