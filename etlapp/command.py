from contextlib import nullcontext
from typing import Any

from django.core.management import BaseCommand, call_command

from etlapp.access.acting import as_owner


class LoadlightCommand(BaseCommand):
    """A command that sets up the home on first use. A LoadlightError ends it with exit status 1."""

    sets_up_home = True
    acts_as_owner = True
    # The checks would import every page, and with them the engine's heavy libraries.
    requires_system_checks = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def execute(self, *args: Any, **options: Any) -> str | None:
        if self.sets_up_home:
            call_command("setup")
        with as_owner() if self.acts_as_owner else nullcontext():
            return super().execute(*args, **options)
