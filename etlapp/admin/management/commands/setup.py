from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from etlapp.admin.relocation import follow_home
from etlapp.command import LoadlightCommand
from etlapp.loads.jobs.reserve import mind_reserve
from etlapp.loads.models import StoreVersion
from etlcore.errors import LoadlightError


class Command(LoadlightCommand):
    help = (
        "Creates or upgrades the database and fills the built-in stores. Every other command does so first."
    )
    sets_up_home = False

    def handle(self, *args: Any, **options: Any) -> None:
        mind_reserve()
        with FileLock(settings.HOME / "setup.lock"):
            executor = MigrationExecutor(connection)
            if not executor.loader.applied_migrations.keys() <= executor.loader.graph.nodes.keys():
                raise LoadlightError("A newer Loadlight has upgraded this database. Install that version.")
            is_outdated = bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
            if is_outdated:
                call_command("migrate", verbosity=0, skip_checks=True)
            if is_outdated or not StoreVersion.objects.exists():
                # The engine is slow to import, and a home that is set up does not need it here.
                from etlapp.admin.reference import install_reference_tables

                install_reference_tables()
            follow_home()
