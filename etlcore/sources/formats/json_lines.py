"""JSON Lines: one object on each line. Numbers keep every digit that the file gives them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa

from etlcore.fitting import quoted
from etlcore.sources import causes
from etlcore.sources.causes import Defect
from etlcore.sources.formats import headers, text
from etlcore.sources.source_file import Rows, SourceFile


class _Number(str):
    __slots__ = ()


class _Pairs(list[tuple[str, Any]]):
    """An object. Unlike a dict, it shows a key that comes twice."""


_DECODER = json.JSONDecoder(
    parse_float=_Number, parse_int=_Number, parse_constant=str, object_pairs_hook=_Pairs
)


def json_lines_columns(file: SourceFile) -> list[str]:
    keys: dict[str, Any] = {}
    for line in next(text.read_blocks(file))[2].splitlines():
        with suppress(ValueError, RecursionError):  # Reading the line says what is wrong with it.
            pairs = _DECODER.decode(line.decode())
            keys.update(pairs if isinstance(pairs, _Pairs) else ())
    return list(keys)


def read_json_lines(file: SourceFile) -> Iterator[Rows]:
    file.say(causes.LAYOUT, "JSON Lines.")
    objects = _Objects(file)
    for first_line, _, block in text.read_blocks(file):
        lines = enumerate(block.splitlines(), first_line)
        rows = [objects.row(line.decode(), number) for number, line in lines if line.strip()]
        if rows:
            yield _as_rows(file, rows)
    objects.check_keys()


class _Objects:
    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._names = [headers.column_name(field) for field in file.structure]
        self._unseen = set(self._names)
        self._keys: set[str] = set()  # Some of the file's keys, to name the nearest one.
        self._has_objects = False
        self._positions = lru_cache(maxsize=256)(self._find_positions)

    def row(self, line: str, number: int) -> list[Any]:
        """The fields' cells, the line and the defect."""
        try:
            pairs = _DECODER.decode(line)
            if not isinstance(pairs, _Pairs):
                raise ValueError("it is another kind of value")
            keys, values = zip(*pairs, strict=True) if pairs else ((), ())
            cells = [_cell(values[at]) if at is not None else "" for at in self._positions(keys)]
            if "\\u" in line:
                "".join(cells).encode()  # Half of a surrogate pair is no text.
        except (ValueError, RecursionError) as error:
            detail = f"{quoted(line)} cannot be read ({_reason(error)}). Write one object on each line."
            return [*[""] * len(self._names), number, Defect.NO_JSON_OBJECT.saying(detail)]
        return [*cells, number, None]

    def check_keys(self) -> None:
        """An object may leave a key out, but one that no object has is a missing column."""
        if self._has_objects and self._unseen:
            missing = [name for name in self._names if name in self._unseen]
            raise headers.missing_columns(self.file, missing, sorted(self._keys - set(self._names)), None)

    def _find_positions(self, keys: tuple[str, ...]) -> list[int | None]:
        self._has_objects = True
        if len(self._keys) < headers.MAX_COLUMNS:
            self._keys.update(key.encode(errors="replace").decode() for key in keys)
        alike: dict[str, list[int]] = {}
        for at, key in enumerate(keys):
            alike.setdefault(headers.folded(key), []).append(at)
        positions: list[int | None] = []
        for name in self._names:
            found = alike.get(headers.folded(name), [])
            found = [at for at in found if keys[at] == name] or found
            if found:
                self._unseen.discard(name)
            if len(found) > 1:
                raise ValueError(f"it has the key {quoted(name)} twice")
            positions.append(found[0] if found else None)
        return positions


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at position {error.colno}"
    if isinstance(error, UnicodeError):
        return "an escape gives half a character"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _as_json(value)


def _as_json(value: Any) -> str:
    if isinstance(value, _Pairs):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(item)}" for key, item in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _as_rows(file: SourceFile, rows: list[list[Any]]) -> Rows:
    columns = list(zip(*rows, strict=True))
    true_numbers = {
        field.name: pa.array([isinstance(cell, _Number) for cell in cells])
        for field, cells in zip(file.structure, columns, strict=False)
        if field.type.is_number
    }
    return Rows(pa.table(columns, schema=file.schema), true_numbers, has_points=True)
