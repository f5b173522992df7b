from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import call_command

from etlapp.access import audit
from etlapp.access.acting import shell_user
from etlapp.admin.backup.archive import back_up
from etlapp.command import LoadlightCommand
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Writes the database, the data and the keys into one new tar file. Loads may go on meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        back_up(target := options["file"])
        self.stdout.write(f"{target} holds the database and the data. Keep it secret: it has the keys.")
        audit.record_export(shell_user(), "Backup", f"Written to {target.absolute()}")
        try:
            call_command("integrity")
        except LoadlightError as error:
            raise LoadlightError(
                f"{target} has these faults too, so keep your earlier backups. {error}"
            ) from error
