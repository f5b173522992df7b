from typing import Any

from django.conf import settings

from etlapp.admin.integrity import check_integrity
from etlapp.command import LoadlightCommand
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = "Checks every data file against its checksum and its count of rows."

    def handle(self, *args: Any, **options: Any) -> None:
        findings = check_integrity()
        if findings.faults:
            self.stdout.write("\n".join(findings.faults))
            raise LoadlightError(
                "Files never change, so take those listed from any backup in which they are whole: "
                f"tar xf BACKUP -C {settings.HOME} data/PATH"
            )
        self.stdout.write(f"All {findings.files:,} files are whole.")
