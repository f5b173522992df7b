"""The keys that earlier requests wrote, read under the target's present key."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from etlcore.fields import POSITION, RECORDMODE, Field, FieldType, Structure
from etlcore.publishing.keys.spellings import Spelling, respelled
from etlcore.storage.duckdb_connection import connect, literal, quote, quote_all, sql_type, stream
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST, column_name
from etlcore.stores.parts import write_table
from etlcore.stores.selects import for_each_file, read_files, same_values
from etlcore.stores.state import Part, TableFile

IS_THERE = "__is_there"
ORDER = "__order"
AFTER_ALL = 2**62
# In key files: which of its request's files wrote the key last, from 1. It is 0 where that is not known.
_FILE = Field("__file_number", FieldType.parse("int"))


@dataclass(frozen=True)
class Written:
    """What one request did to its target's keys."""

    request: int
    names: Mapping[str, str]  # What the present key's fields were called then. A later one is not listed.
    rows: Sequence[TableFile] = ()
    deletions: Sequence[TableFile] = ()
    key_files: Sequence[TableFile] = ()  # In place of those two, once housekeeping has removed them.
    changes: Sequence[Part] = ()  # A store's change log, where nothing else is left.
    respellings: Sequence[Spelling] = ()  # What has happened to its stored keys since.
    flags: Mapping[str, str] = dataclasses.field(default_factory=dict)  # Its load's `flag_tests`.
    # For a repost, by the first position of each run: the request that read those records.
    origins: Mapping[int, int] = dataclasses.field(default_factory=dict)
    # By request, the numbers of files whose keys count as written under the request's negative number.
    other_files: Mapping[int, Sequence[int]] = dataclasses.field(default_factory=dict)
    is_renumbered: bool = False  # Its key files count under its `request` too.

    @property
    def is_empty(self) -> bool:
        return not (self.rows or self.deletions or self.key_files or self.changes)


def select_keys(
    storage: Storage,
    target: Structure,
    history: Iterable[Written],
    pads: bool = True,
    among: str = "",
    *more: str,
) -> str:
    """Each key once, with the last REQUEST that touched it, and whether that left it there (IS_THERE).

    Without `pads`, a key that has become a longer numc is spelled as it was written. `among` names a table
    of the only keys that are wanted. `more` are further columns of each key's last record.
    """
    return f"""
        SELECT {quote_all(target.key)}, max({REQUEST}) AS {REQUEST},
            {"".join(f"arg_max({name}, {ORDER}) AS {name}, " for name in more)}
            arg_max({RECORDMODE} NOT IN ('D', 'R'), {ORDER}) AS {IS_THERE}
        FROM ({select_records(storage, target, history, pads, among)})
        WHERE {RECORDMODE} <> 'X' GROUP BY {quote_all(target.key)}"""


def select_records(
    storage: Storage, target: Structure, history: Iterable[Written], pads: bool = True, among: str = ""
) -> str:
    """Each record's key, REQUEST, RECORDMODE, POSITION and ORDER. A flagged deletion has the mode D."""
    alike: dict[tuple, list[tuple[TableFile, int]]] = defaultdict(list)
    key = [target[name] for name in target.key]
    for written in history:
        for file, *columns in _files(written):
            layout = {name.casefold(): (name, kind) for name, kind in file.fields.items()}
            then = tuple(layout.get(written.names.get(name, "").casefold()) for name in target.key)
            alike[then, tuple(written.respellings), *columns].append((file, written.request))

    def select(
        entries: list, then: tuple, respellings: tuple, mode: str, position: str, own_request: str
    ) -> str:
        files, requests = zip(*entries, strict=True)
        values, conditions = zip(
            *(_value(f, old, pads) for f, old in zip(key, then, strict=True)), strict=True
        )
        values = tuple(
            respelled(value, (each for each in respellings if each.field == f.name))
            for f, value in zip(key, values, strict=True)
        )
        request = own_request or for_each_file(requests)
        return f"""
            SELECT {", ".join(f"{value} AS {quote(f.name)}" for f, value in zip(key, values, strict=True))},
                {request} AS {REQUEST}, {mode} AS {RECORDMODE}, {position}::BIGINT AS {POSITION},
                ({request}, {position}::BIGINT, file.file_index, file.file_row_number) AS {ORDER}
            FROM {read_files(storage, files)} WHERE {" AND ".join(conditions)}"""

    if not alike:
        nothing = ", ".join(f"NULL::{sql_type(field.type)} AS {quote(field.name)}" for field in key)
        rest = f"0::BIGINT AS {REQUEST}, '' AS {RECORDMODE}, 0 AS {POSITION}, 0 AS {ORDER}"
        return f"SELECT {nothing}, {rest} WHERE false"
    records = " UNION ALL ".join(select(entries, *shape) for shape, entries in alike.items())
    if among:
        records = f"FROM ({records}) AS record SEMI JOIN {among} ON {same_values(key, 'record', among)}"
    return records


def write_key_files(
    storage: Storage,
    stem: str,
    target: Structure,
    history: Sequence[Written],
    starts: Mapping[int, int] | None = None,
) -> list[dict[str, Any]]:
    """All that these requests say of the keys, in far less space than their rows take.

    For one request that has read several files, `starts` has each file's number by its first position.
    """
    key, numbers = replace(target, fields=tuple(target[name] for name in target.key)), count(1)
    keys, kept = f"({select_keys(storage, target, history, True, '', POSITION)}) AS last", key
    if starts:
        runs = ", ".join(map(str, {0: 0, **starts, AFTER_ALL: 0}.items()))
        keys += f" ASOF JOIN (VALUES {runs}) AS run(__start, {_FILE.name}) ON {POSITION} >= __start"
    else:
        keys = f"(SELECT *, {POSITION} AS {_FILE.name} FROM {keys})"
    if starts or any(_FILE.name in file.fields for each in history for file in each.key_files):
        kept = replace(key, fields=(*key.fields, _FILE))
    sql = f"""
        SELECT {quote_all(kept.names)}, {REQUEST}, if({IS_THERE}, '', 'D') AS {RECORDMODE}
        FROM {keys} ORDER BY {quote_all(key.names)}"""
    with connect(storage) as database:
        return [
            write_table(storage, f"{stem}-{next(numbers)}.parquet", kept, rows, ())
            for rows in stream(database, sql)
        ]


def _files(written: Written) -> Iterator[tuple[TableFile, str, str, str]]:
    """Each with the SQL for its rows' record mode, their position and, if they name it, their request."""
    mode = f"file.{RECORDMODE}"
    position, origin = f"file.{POSITION}", ""
    if runs := sorted(written.origins.items(), reverse=True):
        # A reposted record counts where it was read, behind what that request delivered.
        cases = " ".join(f"WHEN {position} >= {first} THEN {request}" for first, request in runs)
        position, origin = f"({position} + {2**61})", f"(CASE {cases} ELSE {written.request} END)::BIGINT"
    yield from ((file, _unless_flagged(mode, written, file), position, origin) for file in written.rows)
    # They come after the rows, and count as gone even where the target only flags them.
    yield from ((file, "'D'", str(AFTER_ALL), "") for file in written.deletions)
    for file in written.key_files:
        number, request = f"file.{_FILE.name}" if _FILE.name in file.fields else "0", f"file.{REQUEST}"
        tests = (f"{request} = {pk} AND {number} IN {list(each)}" for pk, each in written.other_files.items())
        if is_other := " OR ".join(tests):
            request = f"if({is_other}, -{request}, {request})"
        yield file, mode, number, "" if written.is_renumbered else request
    for place, part in enumerate(written.changes):
        own = mode if part.mode is None else literal(part.mode)
        yield part, _unless_flagged(own, written, part), str(place), ""


def _unless_flagged(mode: str, written: Written, file: TableFile) -> str:
    """A deletion that the target only flags is written as an after image."""
    if not written.flags or not written.flags.keys() <= file.fields.keys():
        return mode
    tests = [f"file.{quote(column_name(name))} {test}" for name, test in written.flags.items()]
    return f"if({mode} <> 'X' AND {' AND '.join(tests)}, 'D', {mode})"


def _value(field: Field, then: tuple[str, str] | None, pads: bool) -> tuple[str, str]:
    """The value under the present type, and whether it has one. If not, the target cannot hold that key."""
    new, kind = field.type, sql_type(field.type)
    if then is None:
        return f"CAST({'NULL' if new.empty is None else literal(new.empty)} AS {kind})", "true"
    stored, old = f"file.{quote(column_name(then[0]))}", FieldType.parse(then[1])
    if old == new:
        return f"CAST({stored} AS {kind})", "true"
    text = f"CAST({stored} AS VARCHAR)"
    if new.is_text:
        text = f"coalesce({text}, '')"
        padded = f"lpad({text}, greatest(length({text}), {new.length})::INTEGER, '0')"
        return padded if pads and new.kind == "numc" else text, "true"
    value = f"TRY_CAST({text} AS {kind})"
    if new.kind == "date":
        value = f"coalesce({value}, try_strptime({text}, '%Y%m%d')::DATE)"
    # Rounded, it would be another key.
    fits = f"{value}::DOUBLE = TRY_CAST({text} AS DOUBLE)" if new.is_number else f"{value} IS NOT NULL"
    return value, f"({stored} IS NULL OR {fits})"
