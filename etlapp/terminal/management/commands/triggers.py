import sys
from argparse import ArgumentParser
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.requests.pointers import triggers


class Command(LoadlightCommand):
    help = "Shows, installs or removes a source's triggers. Exit status 1 if they are not sound."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", metavar="SOURCE")
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--install", action="store_true", help="Install them, or replace broken ones.")
        action.add_argument("--remove", action="store_true", help="Remove them and their log.")

    def handle(self, *args: Any, **options: Any) -> None:
        name = options["source"]
        if options["remove"]:
            loads = triggers.remove(name)
            self.stdout.write(f"Removed the triggers of {name} and their log.")
            for load in loads:
                self.stdout.write(f"Before {load} runs again: loadlight pointer {load} --reset")
            return
        own = triggers.triggers_of(name)
        if options["install"]:
            own.install()
        report = own.report()
        self.stdout.write(f"{name}: {report.summary}")
        if not report.condition.is_absent:
            for part, is_there in report.condition.parts.items():
                self.stdout.write(f"  {'ok     ' if is_there else 'missing'}  {part}")
        for note in report.notes:
            self.stdout.write(note)
        if not report.condition.is_sound:
            sys.exit(1)
