"""What a message points at: the record as it was staged, and the code as it ran."""

from dataclasses import dataclass
from typing import Any

from etlapp.loads.models import DataPackage, LoadMessage
from etlapp.ui.problems import place_of
from etlcore.casting import as_text
from etlcore.fields import FILE
from monitor.requests.staged import field_names, read_staged

LINES_AROUND = 4


@dataclass(frozen=True)
class StagedRecord:
    values: dict[str, str]
    file: str


@dataclass(frozen=True)
class CodeExcerpt:
    place: list[str]
    lines: list[tuple[int, str]]
    editor_url: str


def staged_record(package: DataPackage, record: int) -> StagedRecord | None:
    """None if the staged file is gone."""
    staged = read_staged(package)
    if staged is None:
        return None
    row = staged.slice(record - 1, 1)
    values = {name: as_text(row[name])[0].as_py() or "" for name in field_names(row)}
    return StagedRecord(values, row[FILE][0].as_py() if FILE in row.column_names else "")


def code_excerpt(message: LoadMessage) -> CodeExcerpt | None:
    if not message.routine:
        return None
    place, code = _follow(message.request.plan.flow.content(), message.routine)
    if not isinstance(code, str):
        return None
    lines = list(enumerate(code.rstrip().split("\n"), 1))
    middle = message.code_line or 1
    around = lines[max(0, middle - 1 - LINES_AROUND) : middle + LINES_AROUND]
    return CodeExcerpt(place, around, place_of(tuple(place), message.code_line)[1])


def _follow(content: Any, path: str) -> tuple[list[str], Any]:
    """The keys passed and the text reached. A key may hold slashes itself, as SAP's /BIC/ fields do."""
    keys, rest = [], f"{path}/"
    while isinstance(content, dict):
        named = [key for key in content if rest.startswith(f"{key}/")]
        holding_code = [key for key in ("routine", "sql", "formula") if key in content]
        if not (key := max(named or holding_code, key=len, default="")):
            break
        keys.append(key)
        content, rest = content[key], rest.removeprefix(f"{key}/")
    return keys, content
