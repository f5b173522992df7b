import socket
from argparse import SUPPRESS, ArgumentParser
from typing import Any

import waitress
from django.core.wsgi import get_wsgi_application

from etlapp.command import LoadlightCommand
from etlapp.listening import add_port_argument, listen
from etlapp.loads.supervisor import end_with_supervisor


class Command(LoadlightCommand):
    help = "Serves the pages alone, for an installation whose workers and sweeper run by themselves."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port_argument(parser)
        parser.add_argument("--descriptor", type=int, help=SUPPRESS)  # The socket that serve has opened.

    def handle(self, *args: Any, **options: Any) -> None:
        end_with_supervisor()
        inherited = options["descriptor"]
        listener = listen(options["port"]) if inherited is None else socket.socket(fileno=inherited)
        waitress.serve(get_wsgi_application(), sockets=[listener], threads=8, ident="Loadlight")
