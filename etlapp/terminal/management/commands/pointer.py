from argparse import ArgumentParser
from typing import Any

from etlapp.access.acting import shell_user
from etlapp.command import LoadlightCommand
from etlapp.loads.requests.deleting import rollback
from etlapp.loads.requests.pointers.actions import DeltaLoad
from etlcore.errors import LoadlightError

SHOWN_MOVES = 20


class Command(LoadlightCommand):
    help = "Shows a delta load's pointer and its history, or resets it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("load", metavar="LOAD")
        parser.add_argument("--reset", action="store_true", help="Make the next run an init.")
        parser.add_argument("--yes", action="store_true", help="Delete the requests that would count twice.")

    def handle(self, *args: Any, **options: Any) -> None:
        load = DeltaLoad(options["load"])
        if options["reset"]:
            self._reset(load, options["yes"])
        move = load.last_move
        self.stdout.write(f"{load.name}: {move or 'no pointer. The next run is an init.'}")
        for step in load.steps(list(load.moves[:SHOWN_MOVES])):
            move = step.move
            what = f"{step.action}, request {move.request_id}: {move}" if move.request_id else step.action
            self.stdout.write(f"  {move.moved_at:%Y-%m-%d %H:%M:%S} UTC  {what}  ({move.user})")

    def _reset(self, load: DeltaLoad, is_confirmed: bool) -> None:
        try:
            deleted = load.reset(shell_user(), None if is_confirmed else ())
        except rollback.UnconfirmedError as refusal:
            remedy = f"To go ahead: loadlight pointer {load.name} --reset --yes"
            raise LoadlightError(f"{refusal}\n{remedy}") from refusal
        if deleted:
            self.stdout.write(f"Deleted request {', '.join(map(str, deleted))}.")
