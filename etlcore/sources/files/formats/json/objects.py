"""Makes records of JSON objects. Numbers keep every digit that the file gives them."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from etlcore.casting import quoted
from etlcore.sources.files.formats import headers
from etlcore.sources.files.source_file import Rows, SourceFile
from etlcore.staging.cell_causes import Defect
from etlcore.staging.cells import BLANKS

_MOST_OTHERS = 200  # Objects may have keys of their own, each of which would be a column.


class Number(str):
    __slots__ = ()


class Pairs(list[tuple[str, Any]]):
    """An object. Unlike a dict, it shows a key that comes twice."""


DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=str, object_pairs_hook=Pairs)


class Objects:
    """Collects rows until they are taken."""

    def __init__(self, file: SourceFile, remedy: str) -> None:
        self._file, self._remedy = file, remedy
        self._names = {field: headers.column_names(field) for field in file.structure}
        self._declared = {headers.folded(name) for names in self._names.values() for name in names}
        self._unseen = set(file.structure.names)
        self._keys: set[str] = set()  # Some of the file's keys, to name the nearest one.
        self._has_objects = False
        self._positions = lru_cache(maxsize=256)(self._find_positions)
        self._rows: list[list[Any]] = []  # The fields' cells, the line and the defect.
        self._objects: list[Pairs] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, value: Any, written: str, line: int) -> None:
        try:
            if not isinstance(value, Pairs):
                raise ValueError("it is another kind of value")
            keys, values = zip(*value, strict=True) if value else ((), ())
            cells = [_cell(values[at]) if at is not None else "" for at in self._positions(keys)]
            if "\\u" in written:
                "".join(cells).encode()  # Half of a surrogate pair is no text.
        except (ValueError, RecursionError) as error:
            self.reject(written, line, error)
            return
        self._rows.append([*cells, line, None])
        self._objects.append(value)

    def reject(self, written: str, line: int, error: Exception) -> None:
        detail = f"{quoted(written)} cannot be read ({_reason(error)}). {self._remedy}"
        self._rows.append([*[""] * len(self._names), line, Defect.NO_JSON_OBJECT.saying(detail)])
        self._objects.append(Pairs())

    def take(self) -> Rows:
        columns, others = list(zip(*self._rows, strict=True)), partial(_others, self._objects, self._declared)
        self._rows, self._objects = [], []
        true_numbers = {
            field.name: pa.array([isinstance(cell, Number) for cell in cells])
            for field, cells in zip(self._file.structure, columns, strict=False)
            if field.type.is_number
        }
        return Rows(pa.table(columns, schema=self._file.schema), true_numbers, has_points=True, others=others)

    def check_keys(self) -> None:
        """An object may leave a key out, but one that no object has is a missing column."""
        if self._has_objects:
            absent = [field for field in self._file.structure if field.name in self._unseen]
            others = sorted(key for key in self._keys if headers.folded(key) not in self._declared)
            headers.check_absent(self._file, absent, others, None)

    def _find_positions(self, keys: tuple[str, ...]) -> list[int | None]:
        self._has_objects = True
        if len(self._keys) < headers.MAX_COLUMNS:
            self._keys.update(map(as_text, keys))
        alike: dict[str, list[int]] = {}
        for at, key in enumerate(keys):
            alike.setdefault(headers.folded(key), []).append(at)
        positions: list[int | None] = []
        for field, names in self._names.items():
            name, *rivals = [each for each in names if headers.folded(each) in alike] or names[:1]
            if rivals:
                raise headers.rival_columns(self._file, field, [name, *rivals], None)
            found = alike.get(headers.folded(name), [])
            found = [at for at in found if keys[at] == name] or found
            if found:
                self._unseen.discard(field.name)
            if len(found) > 1:
                raise ValueError(f"it has the key {quoted(name)} twice")
            positions.append(found[0] if found else None)
        return positions


def as_text(string: str) -> str:
    """An escape can give half a character, which no message or table holds."""
    return string.encode(errors="replace").decode()


def _others(objects: Sequence[Pairs], declared: set[str]) -> list[pa.Array]:
    """Only their strings, as a JSON number has a point whatever the notation of the strings is."""
    fold = lru_cache(maxsize=None)(headers.folded)
    columns: dict[str, list[str]] = {}
    for row, pairs in enumerate(objects):
        for key, value in pairs:
            if type(value) is not str or fold(key) in declared:
                continue
            if key not in columns and len(columns) < _MOST_OTHERS:
                columns[key] = [""] * len(objects)
            if key in columns:
                columns[key][row] = as_text(value).strip(BLANKS)
    return [pa.array(cells, pa.string()) for cells in columns.values()]


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at position {error.colno}"
    if isinstance(error, UnicodeError):
        return "an escape gives half a character"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _as_json(value)


def _as_json(value: Any) -> str:
    if isinstance(value, Pairs):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(item)}" for key, item in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
