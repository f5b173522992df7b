from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.upkeep.integrity import check_integrity
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Checks every data file against its checksum and its count of rows."

    def handle(self, *args: Any, **options: Any) -> None:
        findings = check_integrity()
        if findings.faults:
            self.stdout.write("\n".join(findings.faults))
            raise LoadlightError("Files never change, so copy those listed from any backup that has them.")
        self.stdout.write(f"All {findings.files:,} files are whole.")
