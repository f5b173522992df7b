"""Taking rows out of an append store or a cube, and putting others in the place of earlier requests."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from etlcore.fields import RECORDMODE, Field, Structure
from etlcore.storage.duckdb_connection import Database, connect, quote, quote_all, sql_type, stream
from etlcore.stores.activation.append import appended_parts
from etlcore.stores.activation.compaction import compacted
from etlcore.stores.activation.cube import CUBE_MODE, added_parts, check_totals
from etlcore.stores.layout import PART, REQUEST
from etlcore.stores.parts import PartWriter, scan_parts
from etlcore.stores.reader import StoreReader
from etlcore.stores.selects import ORDINAL, read_files, same_values, select_fields, select_parts
from etlcore.stores.state import Activated, ChangeLog, Output, Part, StoreState, TableFile, without_request
from etlcore.stores.widths import widest_of


def identity_fields(target: Structure, is_appended: bool) -> list[Field]:
    """A row is known by its key. In an append store, it is known by all its values."""
    return list(target.fields) if is_appended else [target[name] for name in target.key]


def row_digest(structure: Structure) -> str:
    """SQL for a hash of a row's fields. Each is hashed with its place, so that no two can swap."""
    return f"hash({', '.join(f'hash(hash({quote(name)}), {n})' for n, name in enumerate(structure.names))})"


def edited(reader: StoreReader, output: Output, folder: str) -> Activated:
    """The change log gets the difference: reverse images for an append store, and amounts for a cube."""
    assert output.edit
    structure, edit, is_cube = reader.structure, output.edit, reader.store.type == "cube"
    mode = CUBE_MODE if is_cube else None
    writer = PartWriter(
        reader.storage, structure, folder, ranged=structure.names if is_cube else structure.key
    )
    with connect(reader.storage) as database:
        kept = list(without_request(reader.state, *edit.dropped).parts)
        if edit.removed:
            kept = _without_rows(database, writer, kept, edit.removed, mode)
        added = [
            part
            for each in filter(lambda each: each.files, [*edit.earlier, output])
            for part in (added_parts(database, writer, each) if is_cube else appended_parts(writer, each))
        ]
        same = {part.path for part in kept if part in reader.state.parts}
        before = [part for part in reader.state.parts if part.path not in same]
        after = [part for part in (*kept, *added) if part.path not in same]
        differences = _cube_differences if is_cube else _appended_differences
        log = [
            writer.write(rows.append_column(REQUEST, pa.repeat(output.request, rows.num_rows)), mode)
            for rows in differences(database, writer, before, after)
        ]
    parts = [*kept, *added] if is_cube else _in_order(writer, kept, added)
    if is_cube:
        check_totals(reader.storage, structure, parts)
    changes = ChangeLog(parts=log)
    grown = sum(part.visible for part in parts) - reader.state.rows
    new = changes.rows if is_cube else (changes.rows + grown) // 2
    state = StoreState(parts=compacted(writer, parts, mode))
    return Activated(state=state, changes=changes, new=new, deleted=changes.rows - new, is_edit=True)


def _without_rows(
    database: Database, writer: PartWriter, parts: list[Part], removed: Sequence[TableFile], mode: str | None
) -> list[Part]:
    storage, structure = writer.storage, writer.structure
    identity = Structure("", tuple(identity_fields(structure, is_appended=mode is None)))
    gone = f"SELECT {select_fields(removed[0].fields, identity)} FROM {read_files(storage, removed)}"
    database.execute(f"CREATE TEMP TABLE gone AS {gone}")
    joined = f"gone ON {same_values(identity, 'stored', 'gone') or 'true'}"
    every = select_parts(database, storage, parts, structure)
    met = database.execute(f"SELECT DISTINCT {PART} FROM ({every}) AS stored SEMI JOIN {joined}").fetchall()
    columns, kept = quote_all([*structure.names, *([] if mode else [RECORDMODE]), REQUEST]), []
    for index, part in enumerate(parts):
        if (index,) not in met:
            kept.append(part)
            continue
        rows = select_parts(database, storage, [part], structure)
        sql = f"SELECT {columns} FROM ({rows}) AS stored ANTI JOIN {joined} ORDER BY {ORDINAL}"
        kept += [writer.write(rest, mode) for rest in stream(database, sql, widest_of(storage, [part]))]
    return kept


def _cube_differences(
    database: Database, writer: PartWriter, before: list[Part], after: list[Part]
) -> Iterator[pa.Table]:
    structure = writer.structure
    old, new = (select_parts(database, writer.storage, parts, structure) for parts in (before, after))
    totals = {
        name: (
            f"coalesce(sum({quote(name)}) FILTER (__is_new), 0) - coalesce(sum({quote(name)}) FILTER (NOT "
            "__is_new), 0)"
        )
        for name in structure.key_figures
    }
    columns = ", ".join(
        f"CAST({totals[f.name]} AS {sql_type(f.type)}) AS {quote(f.name)}"
        if f.is_key_figure
        else quote(f.name)
        for f in structure
    )
    both = f"SELECT *, false AS __is_new FROM ({old}) UNION ALL SELECT *, true FROM ({new})"
    moves = " OR ".join(f"{quote(name)} <> 0" for name in totals)
    sql = f"FROM (SELECT {columns} FROM ({both}) GROUP BY ALL) WHERE {moves} ORDER BY ALL"
    return stream(database, sql, widest_of(writer.storage, [*before, *after]))


def _appended_differences(
    database: Database, writer: PartWriter, before: list[Part], after: list[Part]
) -> Iterator[pa.Table]:
    """A row that leaves is reversed, and so a reversal that leaves comes out as an after image."""
    structure = writer.structure
    old, new = (select_parts(database, writer.storage, parts, structure) for parts in (before, after))

    def only_in(rows: str, others: str) -> str:
        def numbered(sql: str) -> str:
            digests = (
                f"SELECT {ORDINAL}, hash({row_digest(structure)}, replace({RECORDMODE}, 'N', ''), "
                f"{REQUEST}) AS __digest FROM ({sql})"
            )
            return (
                f"SELECT *, row_number() OVER (PARTITION BY __digest ORDER BY {ORDINAL}) AS __copy FROM "
                f"({digests})"
            )

        places = (
            f"FROM ({numbered(rows)}) AS own ANTI JOIN ({numbered(others)}) AS other USING (__digest, __copy)"
        )
        return f"FROM ({rows}) AS stored SEMI JOIN ({places}) AS places USING ({ORDINAL}) ORDER BY {ORDINAL}"

    negated = ", ".join(
        f"CAST(0 - {quote(f.name)} AS {sql_type(f.type)}) AS {quote(f.name)}"
        if f.is_key_figure
        else quote(f.name)
        for f in structure
    )
    mode = f"CASE WHEN {RECORDMODE} IN ('X', 'R') THEN '' WHEN {RECORDMODE} = 'D' THEN 'X' ELSE 'R' END"
    width = widest_of(writer.storage, [*before, *after])
    yield from stream(database, f"SELECT {negated}, {mode} AS {RECORDMODE} {only_in(old, new)}", width)
    yield from stream(
        database, f"SELECT {quote_all(structure.names)}, {RECORDMODE} {only_in(new, old)}", width
    )


def _in_order(writer: PartWriter, kept: list[Part], added: list[Part]) -> list[Part]:
    """Each request's rows stand where they stood, as later loads read an append store in its order."""
    numbers = sorted({number for part in added for number in part.requests})
    parts = []
    for part in (*kept, *added):
        if not any(min(part.requests) < number < max(part.requests) for number in numbers):
            parts.append(part)
            continue
        for rows in scan_parts(writer.storage, [part], writer.structure.fields, [RECORDMODE, REQUEST]):
            gaps = np.searchsorted(numbers, rows[REQUEST].to_numpy())
            parts += [writer.write(rows.filter(gaps == gap), None) for gap in np.unique(gaps)]
    return sorted(parts, key=lambda part: min(part.requests))
