import threading
from contextlib import suppress
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads.sweeper import sweep_until


class Command(LoadlightCommand):
    help = "Requeues the jobs of dead workers and resends lost messages. Needed only without serve."

    def handle(self, *args: Any, **options: Any) -> None:
        with suppress(KeyboardInterrupt):
            sweep_until(threading.Event())
