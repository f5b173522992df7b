"""A file destination's path, with its placeholders. Importing this is quick."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from etlcore.destinations.files.spec import FileDestination

PLACEHOLDERS = ("request", "load", "date", "time")
FORMAT_OF_SUFFIX = {".csv": "csv", ".parquet": "parquet", ".xlsx": "xlsx"}

_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


def format_of(spec: FileDestination) -> str:
    """Empty if neither the setting nor the path says it."""
    stated = "xlsx" if spec.file_format == "excel" else spec.file_format
    return stated or FORMAT_OF_SUFFIX.get(Path(spec.path).suffix.lower(), "")


def placeholders_in(path: str) -> list[str]:
    return [match[1] for match in _BRACES.finditer(path) if match[1] is not None]


def filled(path: str, request: int, load: str, started_at: datetime) -> Path:
    start = started_at.astimezone(UTC)
    values = {"request": str(request), "load": load, "date": f"{start:%Y%m%d}", "time": f"{start:%H%M%S}"}
    return Path(_BRACES.sub(lambda match: match[0][0] if match[1] is None else values[match[1]], path))


def anchored(path: str, folder: Path) -> str:
    """Made absolute. Braces in the folder's own name are no placeholders."""
    base = Path(str(folder).replace("{", "{{").replace("}", "}}"))
    is_folder = path.endswith("/")  # Kept, so that the check can object.
    return os.path.normpath(base / os.path.expanduser(path)) + "/" * is_folder  # noqa: PTH111
