from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import call_command

from etlapp.admin import relocation
from etlapp.admin.backup import archive
from etlapp.command import LoadlightCommand


class Command(LoadlightCommand):
    help = "Fills a new home from a backup, and checks its files."
    sets_up_home = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        allowed_folders = archive.restore(options["file"])
        call_command("setup")
        archive.forget_workers()
        relocation.follow_home()  # Setting up leaves that undone while the database names running workers.
        for old, new in relocation.follow_allowed_folders(allowed_folders).items():
            self.stdout.write(f"Paths in {old} now lead to {new}.")
        self.stdout.write(f"Restored into {settings.HOME}.")
        call_command("integrity")
