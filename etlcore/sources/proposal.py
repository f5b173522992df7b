"""Proposes a file's fields and key, and finds what the file leaves open before a load trips over it."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.definitions.fields import FieldSpec
from etlcore.definitions.flow import Flow
from etlcore.definitions.sources import FileSource
from etlcore.fields import DEFECT
from etlcore.messages import MessageError, MessageLog
from etlcore.sources import causes
from etlcore.sources.files import read_source
from etlcore.sources.notation.dates import DAY_FIRST
from etlcore.sources.preview import preview

EXAMINED_CELLS = 5_000_000
MAX_KEY_FIELDS = 6

_KEY_NAME = re.compile(r"(?i:(^|_)(id|key|code|no|nr|number|nummer))$|[a-z]I[dD]$")
_FIGURE_NAME = re.compile(
    r"(?i)amount|qty|quantity|count$|total|sum|price|value|sales|revenue|cost$|menge|betrag|anzahl"
)
_OPEN_SETTINGS = {causes.OPEN_DECIMAL: ("decimal", "."), causes.OPEN_DATE_FORMAT: ("date_format", DAY_FIRST)}


@dataclass(frozen=True)
class Proposal:
    fields: dict[str, FieldSpec]
    key: tuple[str, ...]
    rows: pa.Table  # Those that were examined, under the fields' names.
    is_whole: bool  # Whether they are all.
    open_settings: Mapping[str, str]  # Each with the message that says why.


def propose_file(source: FileSource, path: Path, log: MessageLog) -> Proposal:
    seen = preview(source, path, log, EXAMINED_CELLS)
    rows = seen.rows.filter(seen.rows[DEFECT].is_null())
    typed = source.model_copy(update={"fields": seen.fields})
    open_settings = _open_settings(typed, path, seen.rows.num_rows)
    return Proposal(seen.fields, proposed_key(seen.fields, rows), seen.rows, seen.is_whole, open_settings)


def proposed_key(fields: Mapping[str, FieldSpec], rows: pa.Table) -> tuple[str, ...]:
    """A field that is named like a key and is unique, or else the fewest leading fields that are.

    Fields that look like figures or descriptions end the search: they tell rows apart only by chance.
    """
    if not rows.num_rows:
        return ()
    leading: list[str] = []
    for name, field in list(fields.items())[:MAX_KEY_FIELDS]:
        if not _may_be_key(name, str(field.type), rows[name], is_first=not leading):
            break
        leading.append(name)
    named = [
        name
        for name in fields
        if _KEY_NAME.search(name) and _may_be_key(name, str(fields[name].type), rows[name])
    ]
    candidates = [*([name] for name in named[:1]), *(leading[:count] for count in range(1, len(leading) + 1))]
    return next((tuple(key) for key in candidates if _is_unique(rows, key)), ())


def _may_be_key(name: str, type_name: str, column: pa.ChunkedArray, is_first: bool = False) -> bool:
    if type_name.startswith(("dec", "float", "bool")) or pc.any(pc.equal(column, "")).as_py():
        return False
    if is_first or _KEY_NAME.search(name) or type_name in ("date", "timestamp", "time"):
        return True
    if type_name == "int":
        return not _FIGURE_NAME.search(name)
    return not pc.any(pc.match_substring(column, " ")).as_py()


def _is_unique(rows: pa.Table, key: list[str]) -> bool:
    return rows.select(key).group_by(key).aggregate([]).num_rows == rows.num_rows


def _open_settings(source: FileSource, path: Path, rows: int) -> dict[str, str]:
    structure = Flow(sources={"": source}).structure("")
    try:
        with closing(table for table in read_source(source, structure, MessageLog(), [path])) as tables:
            for table in tables:
                if (rows := rows - table.num_rows) <= 0:
                    break
    except MessageError as error:
        if error.message.kind not in _OPEN_SETTINGS:
            raise
        setting, any_answer = _OPEN_SETTINGS[error.message.kind]
        settled = source.model_copy(update={setting: any_answer})
        return {setting: error.message.text} | _open_settings(settled, path, rows)
    return {}
