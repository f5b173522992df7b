import threading
from contextlib import suppress
from typing import Any

from etlapp.admin.clock import keeping_time
from etlapp.automation.sweeping import sweep_until
from etlapp.command import LoadlightCommand


class Command(LoadlightCommand):
    help = "Requeues lost jobs, drives chains and schedules, and sends alerts. Needed only without serve."

    def handle(self, *args: Any, **options: Any) -> None:
        with suppress(KeyboardInterrupt), keeping_time():
            sweep_until(threading.Event())
