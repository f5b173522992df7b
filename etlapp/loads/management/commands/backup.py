from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.upkeep.backups import back_up


class Command(LoadlightCommand):
    help = "Writes the database, the data and the keys into one new tar file. Loads may go on meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, *args: Any, **options: Any) -> None:
        count = back_up(options["file"])
        self.stdout.write(
            f"{options['file']} holds the database and {count:,} files. Keep it secret: it has the keys."
        )
