from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock


class LoadlightCommand(BaseCommand):
    """A command that sets up the home on first use. A LoadlightError ends it with exit status 1."""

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
        migrate_if_needed()
        return super().execute(*args, **options)


def migrate_if_needed() -> None:
    with FileLock(settings.HOME / "migrate.lock"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0)
