from typing import Any

from etlapp.access.acting import shell_user
from etlapp.admin import system
from etlapp.command import LoadlightCommand
from etlapp.loads.jobs import workers
from etlapp.terminal import requests


class Command(LoadlightCommand):
    help = "Shows versions, database, broker and workers, and tries out how routines are isolated."

    def handle(self, *args: Any, **options: Any) -> None:
        running = ", ".join(f"{worker} ({worker.slots} slots)" for worker in workers.alive())
        for name, value in (system.facts() | {"Workers": running or "None"}).items():
            self.stdout.write(f"{name:11}{value}")
        result = requests.result_of(system.start_check(shell_user()))
        landlock = f"Landlock ABI {result['landlock']}" if result["landlock"] else "no Landlock"
        self.stdout.write(f"\nIsolation on {result['host']}: {result['system']}, {landlock}")
        self.stdout.write(f"{'':32}{'Routine':10}Extractor")
        for attempt in result["attempts"]:
            note = "  <- not confined" if attempt["is_gap"] else ""
            self.stdout.write(f"{attempt['what']:32}{attempt['routine']:9} {attempt['extractor']}{note}")
