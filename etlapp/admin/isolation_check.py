"""The background task behind the System page."""

import platform
import socket
from typing import Any

from django.conf import settings

from etlapp.admin.system import CheckIsolation
from etlapp.loads.jobs.background import RunningTask
from etlapp.loads.jobs.isolation import database_file
from etlcore.sandbox.child import landlock
from etlcore.sandbox.probing import probe


def check_isolation(run: RunningTask, _: CheckIsolation) -> dict[str, Any]:
    sample = settings.DATA_ROOT / run.task.folder / "sample"
    sample.parent.mkdir(parents=True, exist_ok=True)
    sample.touch()
    files = {"the database": database_file(), "the keys": settings.HOME / "secret_key", "stored data": sample}
    attempts = probe({name: path for name, path in files.items() if path})
    return {
        "host": socket.gethostname(),
        "system": f"{platform.system()} {platform.release()}",
        "landlock": landlock.abi(),
        "attempts": attempts,
        "gaps": sum(attempt["is_gap"] for attempt in attempts),
    }
