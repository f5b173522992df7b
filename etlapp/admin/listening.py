import os
import socket
from argparse import ArgumentParser

from django.conf import settings

from etlcore.errors import LoadlightError

LOOPBACK = "127.0.0.1"


def add_port_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=settings.WEB_PORT, metavar="N", help="0 takes any free port."
    )


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        cause = (
            os.strerror(error.errno)
            if isinstance(error, OSError) and error.errno
            else "There is no such port"
        )
        raise LoadlightError(f"Port {port} cannot be used: {cause}. Choose another with --port.") from error
