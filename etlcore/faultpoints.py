"""Named points at which a test or a drill can kill or freeze the process that reaches them.

Inert unless LOADLIGHT_FAULTPOINTS names a folder. A file in it arms the point of its name, for one visit;
NAME.1, NAME.2 and so on arm it for as many. The file holds the signal that the process sends itself,
such as SIGSTOP; an empty one means SIGKILL. Once used, it has the name `reached.PID.` + its old name.
"""

import glob
import os
import signal
from pathlib import Path

VARIABLE = "LOADLIGHT_FAULTPOINTS"


def reached(name: str) -> None:
    if not (folder := os.environ.get(VARIABLE)):
        return
    for armed in (Path(folder, name), *sorted(Path(folder).glob(f"{glob.escape(name)}.[0-9]*"))):
        try:
            # Of several processes that get here at once, only one can rename the file.
            taken = armed.rename(armed.with_name(f"reached.{os.getpid()}.{armed.name}"))
        except FileNotFoundError:
            continue
        signal.raise_signal(signal.Signals[taken.read_text().strip() or "SIGKILL"])
        return
