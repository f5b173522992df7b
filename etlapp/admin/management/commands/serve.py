import signal
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings

from etlapp.address import note_served
from etlapp.admin.clock import keeping_time
from etlapp.admin.first_user import FIRST_USER, create_first_user
from etlapp.admin.listening import LOOPBACK, add_port_argument, listen
from etlapp.automation.supervisor import supervised
from etlapp.command import LoadlightCommand


class Command(LoadlightCommand):
    help = "Runs the pages, a worker and the sweeper on this computer, until Ctrl+C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Fill an empty home with example loads.")
        add_port_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        with listen(options["port"]) as listener, suppress(KeyboardInterrupt):
            descriptor, address = listener.fileno(), f"http://{LOOPBACK}:{listener.getsockname()[1]}"
            note_served(address)
            with (
                supervised([["worker"], ["web", f"--descriptor={descriptor}"]], [descriptor]),
                keeping_time(),
            ):
                if options["demo"]:
                    from etlapp.admin.demo.installing import install_demo

                    install_demo()
                _greet(address)
                while True:
                    signal.pause()


def _greet(address: str) -> None:
    login = create_first_user() or [f'Forgot the password? Run "loadlight changepassword {FIRST_USER}".']
    lines = [f"Loadlight is running at {address}/", f"Data:     {settings.HOME}", *login]
    print(*lines, "Press Ctrl+C to stop.", sep="\n", flush=True)
