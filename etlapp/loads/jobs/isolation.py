"""Which of this installation's files are kept from routines and extractors."""

from pathlib import Path

from django.conf import settings

from etlapp.modeling.paths import allowed_folders
from etlcore.sandbox.confinement import Confinement


def database_file() -> Path | None:
    database = settings.DATABASES["default"]
    return Path(str(database["NAME"])).resolve() if "sqlite" in str(database["ENGINE"]) else None


def confinement() -> Confinement:
    hidden = [settings.HOME, settings.DATA_ROOT]  # The second may be a link to another disk.
    if file := database_file():
        hidden += [Path(f"{file}{ending}") for ending in ("", "-journal", "-wal", "-shm")]
    return Confinement(tuple(hidden), tuple(allowed_folders()), settings.HOME / "scratch")
