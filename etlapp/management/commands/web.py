import signal
import socket
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress
from typing import Any

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from etlapp.command import LoadlightCommand
from etlapp.first_user import create_first_user
from etlapp.listening import add_port_argument, listen
from etlapp.loads.supervisor import end_with_supervisor

_FORM_BYTES = 64 * 1024  # What a form sends beside its file.


class Command(LoadlightCommand):
    help = "Serves the pages alone, for an installation whose workers and sweeper run by themselves."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_argument(parser)
        parser.add_argument("--descriptor", type=int, help=SUPPRESS)  # The socket that serve has opened.

    def handle(self, *args: Any, **options: Any) -> None:
        end_with_supervisor()
        if options["descriptor"] is None:
            listener = listen(options["port"], settings.WEB_HOST)
            print(f"Serving on port {listener.getsockname()[1]}.", *create_first_user(), sep="\n", flush=True)
        else:
            listener = socket.socket(fileno=options["descriptor"])
        # The proxy in front ends TLS. Saying so here means that no header of a client has to be trusted.
        scheme = "https" if settings.IS_BEHIND_TLS else "http"
        with suppress(KeyboardInterrupt):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            waitress.serve(
                get_wsgi_application(),
                sockets=[listener],
                threads=8,
                ident="Loadlight",
                url_scheme=scheme,
                # Waitress stores a whole body before Django sees it, so only Waitress can refuse in time.
                max_request_body_size=settings.MAX_UPLOAD_MB * 2**20 + _FORM_BYTES,
            )
