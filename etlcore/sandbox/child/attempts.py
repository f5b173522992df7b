"""What the isolation check tries. Files are opened, but neither read nor changed."""

import json
import os
import socket


def attempt(launch: str) -> str:
    action, target = json.loads(launch)
    try:
        _try(action, target)
    except PermissionError:
        return "blocked"
    except OSError as error:
        return f"not tried: {error.strerror}"
    return "allowed"


def _try(action: str, target: str) -> None:
    match action:
        case "read" | "write":
            os.close(os.open(target, os.O_RDONLY if action == "read" else os.O_WRONLY))
        case "signal":
            os.kill(int(target), 0)
        case "unix":
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(target)
        case _:
            with socket.socket(type=socket.SOCK_STREAM if action == "tcp" else socket.SOCK_DGRAM) as client:
                client.connect(("127.0.0.1", int(target)))
