"""The files of contributions: the target's rows, each with the record that made it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import arrow_schema, arrow_type, contiguous
from etlcore.definitions.transformations import Aggregation
from etlcore.fields import (
    POSITION,
    RECORD,
    RECORDMODE,
    SEGMENT,
    SET_ASIDE,
    WRITES,
    Field,
    FieldType,
    Structure,
)
from etlcore.publishing import tracing
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import quote, quote_all
from etlcore.storage.files import Storage
from etlcore.stores.layout import REQUEST, ROW, column_name
from etlcore.stores.parts import write_table
from etlcore.stores.selects import for_each_file, read_files, same_values, select_fields
from etlcore.stores.state import ResultFile, TableFile

ORIGIN = "__origin"  # The request whose number and day the rules have seen.
PLACE = "__place"  # The request that gives the record its place among other loads' writes.
CAUSE = "__why"  # Why the record was read, as one of the following.
NEW = 0  # It adds to what its key has given so far. All others replace that.
CHANGED = 1
LOOKED_UP = 2  # It is reworked, as its lookups have changed.
ALONG = 3  # It is reworked with its group, or by a rebuild.
EDITED = 4  # A repair or a snapshot has changed its key's rows in an append store.
IS_LATEST = "__is_latest"  # No later record of this request has its key.
RUN_AS = "__run_as"  # The ORIGIN of a whole package, where the rules can tell requests apart.
REMOVED = "__removed"  # A removal has taken this row out of the target.

# Record modes of entries that are no row of the target.
NOTHING = "-"  # The record is gone.
DROPPED = "~"  # The filter or a routine has dropped it, or it was rejected.
PARTING = "+"  # What a deletion has written in place of deleting, such as a flag.
IS_ROW = f"{RECORDMODE} NOT IN ('{NOTHING}', '{DROPPED}', '{PARTING}')"

# Only for an append store as the source: what each entry keeps of its record.
WAS = "__was_"  # Before the name of a field.
STORED_BY = "__stored_by"  # The request that has brought it into the source.
SIGN = "__sign"  # 1 for a record that books, and 0 for one that waits in the error stack.
SIGNS = {"X": -1, "R": -2, "D": -3}

_OF = "__of_"
_ONLY_KEY = Field("__only", FieldType("int"))  # For a source whose records have nothing to tell them apart.
_NUMBERS = (POSITION, SEGMENT, ORIGIN, PLACE, CAUSE)


class ContributionFile(TableFile):
    writes: tuple[dict[str, Aggregation], ...]
    # A package's result serves as it is if its rows have their records' keys. These say what it lacks.
    copies: dict[str, str] = {}  # Each column of the key, with the target's field that holds it.
    request: int = 0


@dataclass(frozen=True)
class Layout:
    source: Structure
    target: Structure
    by: tuple[str, ...]  # The source's fields that tell whose contribution a row is.
    is_appended: bool = False  # The source is an append store.

    @cached_property
    def key_fields(self) -> list[Field]:
        return [Field(_OF + name, self.source[name].type) for name in self.by] or [_ONLY_KEY]

    @property
    def key(self) -> str:
        return quote_all(field.name for field in self.key_fields)

    @cached_property
    def kept_of_record(self) -> Structure:
        """The fields by which a reversal finds the record that it cancels."""
        source = self.source
        kept = (f for f in source if f.name in source.key or f.is_key_figure or not source.key)
        return Structure(source.name, tuple(kept) if self.is_appended else ())

    @cached_property
    def mirrored(self) -> list[Field]:
        return [replace(field, name=WAS + field.name) for field in self.kept_of_record]

    @cached_property
    def structure(self) -> Structure:
        numbers = [Field(name, FieldType("int")) for name in (SIGN, STORED_BY) if self.is_appended]
        return replace(self.target, fields=(*self.target.fields, *self.key_fields, *self.mirrored, *numbers))

    @property
    def columns(self) -> str:
        return ", ".join([quote_all(self.structure.names), RECORDMODE, WRITES, *_NUMBERS, REMOVED])

    def same_key(self, left: str, right: str) -> str:
        return same_values(self.key_fields, left, right)

    @property
    def key_of_record(self) -> str:
        """SQL that makes the key's columns of a source's row."""
        named = (f"{quote(name)} AS {quote(_OF + name)}" for name in self.by)
        return ", ".join(named) or f"0::BIGINT AS {_ONLY_KEY.name}"

    def keys_of(self, records: pa.Table) -> pa.Table:
        """A corrected record brings the key that it was read with."""
        schema = arrow_schema(self.key_fields)
        if schema.names[0] in records.column_names:
            return records.select(schema.names).cast(schema)
        columns = [records[name] for name in self.by] or [pa.repeat(0, records.num_rows)]
        return pa.table(columns, names=schema.names).cast(schema)

    def write(self, storage: Storage, path: str, rows: pa.Table, sets: Iterable[dict]) -> ContributionFile:
        key = [field.name for field in self.key_fields]
        return ContributionFile(**write_table(storage, path, self.structure, rows, key), writes=tuple(sets))

    def adopted(
        self, result: ResultFile, copied: Mapping[str, str], request: int, writes: dict
    ) -> ContributionFile:
        """`copied` has the target's key fields, each with the source's field."""
        copies = {_OF + source: target for target, source in copied.items()}
        fields = result.fields | {name: result.fields[target] for name, target in copies.items()}
        known = {name: getattr(result, name) for name in TableFile.model_fields} | {"fields": fields}
        return ContributionFile(**known, writes=(writes,), copies=copies, request=request)

    def select(self, storage: Storage, files: Sequence[ContributionFile], sets: WriteSets) -> str:
        """All `columns`, and ROW."""
        alike: dict[tuple, list[ContributionFile]] = defaultdict(list)
        for file in files:
            alike[
                tuple(file.fields.items()),
                sets.renumbered(file.writes, f"file.{WRITES}"),
                tuple(file.copies.items()),
            ].append(file)
        selects = [
            f"""SELECT {select_fields(own[0].fields, self.structure)}, {RECORDMODE}, {writes} AS {WRITES},
                {", ".join(_NUMBERS)}, {REMOVED}, file.file_row_number AS {ROW}
                FROM {_read(storage, own)}"""
            for (_, writes, _), own in alike.items()
        ]
        numbers = ", ".join(f"0::BIGINT AS {name}" for name in _NUMBERS)
        nothing = f"""SELECT {select_fields({}, self.structure)}, '' AS {RECORDMODE}, 0 AS {WRITES},
            {numbers},
            false AS {REMOVED}, 0::BIGINT AS {ROW} WHERE false"""
        return " UNION ALL ".join(selects) or nothing

    def select_current(
        self, storage: Storage, segments: Sequence[Sequence[ContributionFile]], sets: WriteSets
    ) -> str:
        """Those that no later segment replaces. Nothing in the first replaces anything."""
        every = self.select(storage, [file for files in segments for file in files], sets)
        if not (later := [file for files in segments[1:] for file in files]):
            return every
        newest = f"""SELECT {self.key}, max({SEGMENT}) AS {SEGMENT} FROM ({self.select(storage, later, sets)})
            WHERE {CAUSE} <> {NEW} GROUP BY ALL"""
        return f"""SELECT entry.* FROM ({every}) AS entry ANTI JOIN ({newest}) AS newest
            ON {self.same_key("entry", "newest")} AND newest.{SEGMENT} > entry.{SEGMENT}"""


def _read(storage: Storage, files: Sequence[ContributionFile]) -> str:
    if not files[0].copies:
        return read_files(storage, files)
    keys = ", ".join(
        f"file.{quote(column_name(field))} AS {quote(name)}" for name, field in files[0].copies.items()
    )
    request = for_each_file(file.request for file in files)
    numbers = ", ".join(f"{request} AS {name}" for name in (SEGMENT, ORIGIN, PLACE))
    return f"""(SELECT *, file.file_row_number, {keys}, {numbers}, {CHANGED}::BIGINT AS {CAUSE},
        0 AS {WRITES},
        false AS {REMOVED} FROM {read_files(storage, files)}) AS file"""


def entries_of(
    layout: Layout,
    request: int,
    staged: pa.Table,
    result: pa.Table | None,
    counts: np.ndarray,
    cause: int,
    has_states: bool,
    waits: np.ndarray | None = None,
) -> pa.Table:
    """A package's contributions. Each staged record that `counts` gets its rows, or an entry that is no row.

    `cause` is for records that name none. A source `has_states` if a reverse image is the end of its record.
    """
    size, schema = staged.num_rows, arrow_schema(layout.target)
    is_gone = _has_mode(staged, "X", "R") if has_states else np.zeros(size, bool)
    parts, has_rows = [], np.zeros(size, bool)
    was_answered = _flags(staged, SET_ASIDE)
    if result is not None:
        records = contiguous(result[RECORD]).fill_null(int(np.flatnonzero(counts).max(initial=size - 1)) + 1)
        indexes = records.to_numpy() - 1
        was_answered[indexes] = True
        keep = counts[indexes] & ~(is_gone[indexes] & _has_mode(result, "X", "R", "D"))
        rows, indexes = (result, indexes) if keep.all() else (result.filter(keep), indexes[keep])
        has_rows[indexes] = True
        modes = pc.if_else(is_gone[indexes], PARTING, rows[RECORDMODE]) if is_gone.any() else rows[RECORDMODE]
        writes = (
            rows[WRITES].cast(pa.int32()) if WRITES in rows.column_names else _all(0, len(rows), np.int32)
        )
        parts.append((rows.select(schema.names).cast(schema), modes, writes, indexes))
    if (indexes := np.flatnonzero(counts & ~has_rows)).size or not parts:
        blank = pa.table([pa.nulls(len(indexes), kind) for kind in schema.types], schema=schema)
        modes = pc.if_else(was_answered[indexes], NOTHING, DROPPED)
        parts.append((blank, modes, _all(0, len(indexes), np.int32), indexes))
    keys = layout.keys_of(staged)
    for name, column in _of_records(layout, staged, waits).items():
        keys = keys.append_column(name, column)

    def numbers(name: str, otherwise: int, indexes: np.ndarray) -> pa.Array:
        if name not in staged.column_names:
            return _all(otherwise, len(indexes))
        return contiguous(staged[name]).cast(pa.int64()).fill_null(otherwise).take(indexes)

    def entries(rows: pa.Table, modes: pa.Array, writes: pa.Array, indexes: np.ndarray) -> pa.Table:
        defaults = {POSITION: 0, SEGMENT: request, ORIGIN: request, PLACE: request, CAUSE: cause}
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        columns |= {name: keys[name].take(indexes) for name in keys.column_names}
        columns |= {RECORDMODE: modes, WRITES: writes}
        columns |= {name: numbers(name, otherwise, indexes) for name, otherwise in defaults.items()}
        return pa.table(columns | {REMOVED: pa.repeat(False, len(indexes))})

    return pa.concat_tables([entries(*part) for part in parts])


def _of_records(layout: Layout, staged: pa.Table, waits: np.ndarray | None) -> dict[str, pa.Array]:
    if not layout.is_appended:
        return {}
    signs = np.select([_has_mode(staged, mode) for mode in SIGNS], list(SIGNS.values()), 1)
    signs[_flags(staged, SET_ASIDE) if waits is None else _flags(staged, SET_ASIDE) | waits] = 0
    fields = layout.kept_of_record
    typed = tracing.typed(staged, fields)  # A repost has texts.
    if len(typed) < len(staged):
        typed = typed.take(pc.index_in(contiguous(staged[POSITION]), contiguous(typed[POSITION])))
    stored_by = staged[REQUEST].cast(pa.int64()) if REQUEST in staged.column_names else _all(0, len(staged))
    values = {WAS + field.name: typed[field.name].cast(arrow_type(field.type)) for field in fields}
    return values | {SIGN: pa.array(signs, pa.int64()), STORED_BY: stored_by}


def _has_mode(rows: pa.Table, *modes: str) -> np.ndarray:
    return np.array(pc.is_in(contiguous(rows[RECORDMODE]), pa.array(modes)), bool)


def _flags(rows: pa.Table, name: str) -> np.ndarray:
    return np.array(contiguous(rows[name]), bool) if name in rows.column_names else np.zeros(len(rows), bool)


def _all(value: int, count: int, kind: type = np.int64) -> pa.Array:
    return pa.array(np.full(count, value, kind))
