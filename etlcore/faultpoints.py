"""Named points at which a test or a drill can kill or freeze the process that reaches them.

Inert unless LOADLIGHT_FAULTPOINTS names a folder. A file in it arms the point of its name, for one visit;
NAME.1, NAME.2 and so on arm it for as many. The file holds the signal that the process sends itself,
such as SIGSTOP; an empty one means SIGKILL. Once used, it has the name `reached.PID.` + its old name.
Two words act on the one thread alone: PAUSE waits until that file is removed, and FULL raises an OSError.
"""

import errno
import glob
import os
import signal
import time
from pathlib import Path

VARIABLE = "LOADLIGHT_FAULTPOINTS"


def reached(name: str) -> None:
    if not (folder := os.environ.get(VARIABLE)):
        return
    for armed in (Path(folder, name), *sorted(Path(folder).glob(f"{glob.escape(name)}.[0-9]*"))):
        try:
            # Of several processes that get here at once, only one can rename the file.
            action = armed.read_text().strip() or "SIGKILL"
            taken = armed.rename(armed.with_name(f"reached.{os.getpid()}.{armed.name}"))
        except FileNotFoundError:
            continue
        _act(action, taken)
        return


def _act(action: str, taken: Path) -> None:
    match action:
        case "PAUSE":
            while taken.exists():
                time.sleep(0.02)
        case "FULL":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        case name:
            signal.raise_signal(signal.Signals[name])
