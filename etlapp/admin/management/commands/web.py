import signal
import socket
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from etlapp.admin.first_user import create_first_user_unlogged
from etlapp.admin.listening import add_port_argument, listen
from etlapp.admin.web_server import serve
from etlapp.automation.supervisor import end_with_supervisor
from etlapp.collector import lasting_objects
from etlapp.command import LoadlightCommand


class Command(LoadlightCommand):
    help = "Serves the pages alone, for an installation whose workers and sweeper run by themselves."
    acts_as_owner = False  # Each request acts for its own user.

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_argument(parser)
        parser.add_argument("--descriptor", type=int, help=SUPPRESS)  # The socket that serve has opened.

    def handle(self, *args: Any, **options: Any) -> None:
        end_with_supervisor()
        if options["descriptor"] is None:
            listener = listen(options["port"], settings.WEB_HOST)
            login = create_first_user_unlogged()
            print(f"Serving on port {listener.getsockname()[1]}.", *login, sep="\n", flush=True)
        else:
            listener = socket.socket(fileno=options["descriptor"])
        with suppress(KeyboardInterrupt):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with lasting_objects():
                application = get_wsgi_application()
                import_module(settings.ROOT_URLCONF)
            serve(application, listener)
