from typing import Any

from etlapp.admin.housekeeping.removing import keep_house
from etlapp.command import LoadlightCommand


class Command(LoadlightCommand):
    help = "Removes what is past its retention, and orphaned files. A running server does so daily."

    def handle(self, *args: Any, **options: Any) -> None:
        removed = keep_house()
        self.stdout.write(
            f"Removed the packages of {removed.packages_of_requests:,} requests, "
            f"{removed.store_versions:,} earlier versions of stores and {removed.messages:,} messages: "
            f"{removed.files:,} files of {removed.size:,} bytes."
        )
