"""Writes a request's contributions, and merges those of earlier requests so that their files stay few."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlapp.loads.contributions.kept import Kept
from etlapp.loads.error_stack.stacking import HeldBack
from etlapp.loads.models import Contributions, DataPackage
from etlapp.loads.steps.context import RunContext, packages_of
from etlapp.loads.warehouse import storage
from etlcore.columns import contiguous
from etlcore.fields import DEFECT, POSITION, RECORD, RECORDMODE, SEGMENT, SET_ASIDE
from etlcore.following.files import merged_lookups
from etlcore.publishing.contributions.files import (
    CAUSE,
    CHANGED,
    IS_LATEST,
    NEW,
    ORIGIN,
    PLACE,
    ContributionFile,
    Layout,
    entries_of,
)
from etlcore.publishing.contributions.shapes import Shape
from etlcore.publishing.write_sets import WriteSets
from etlcore.storage.duckdb_connection import connect, stream
from etlcore.stores.activation.results import read_result
from etlcore.stores.layout import REQUEST
from etlcore.stores.state import ResultFile
from etlcore.stores.widths import widest_of
from etlcore.transform.effect import effect_of
from etlcore.transform.writes import Writes, written_fields

MOST_SEGMENTS = 12

_THREADS = 2


def writer(
    path: Callable[[str, str], str], layout: Layout, sets: Sequence[Writes], name: str
) -> Callable[[pa.Table], ContributionFile]:
    numbers = count(1)
    return lambda rows: layout.write(storage(), path(f"{name}-{next(numbers)}", ".parquet"), rows, sets)


def staged_columns(layout: Layout) -> list[str]:
    keys = [field.name for field in layout.key_fields]
    of_record = [*layout.kept_of_record.names, REQUEST, DEFECT] if layout.is_appended else []
    return [
        *dict.fromkeys([*layout.by, *of_record]),
        *keys,
        RECORDMODE,
        POSITION,
        SET_ASIDE,
        IS_LATEST,
        CAUSE,
        ORIGIN,
        PLACE,
    ]


def write_contributions(context: RunContext, shape: Shape, held: HeldBack) -> list[ContributionFile]:
    layout, sets = shape.layout, written_fields(context.flow, context.load_name)
    # A row that is only overwritten stays as it is while its record's new state waits in the error stack.
    waits = shape.has_states and not effect_of(context.flow, context.load_name).accumulates
    cause = CHANGED if shape.has_states else NEW

    def is_adoptable(package: DataPackage, staged: pa.Table, result: ResultFile) -> bool:
        """Whether each record that counts has made one row, and is no rework."""
        counted = pc.sum(staged[IS_LATEST]).as_py() if IS_LATEST in staged.column_names else len(staged)
        is_plain = CAUSE not in staged.column_names and PLACE not in staged.column_names
        is_each = result.rows == counted and set(result.modes) <= {"", "N"}
        return is_plain and is_each and bool(shape.copied_key) and shape.only_overwrites_row

    def write(package: DataPackage) -> ContributionFile | None:
        staged = storage().read_arrow(package.staged["path"], staged_columns(layout))
        rest = held.by_package.get(package.number, {"result": package.result, "rejects": None})
        file = rest["result"]
        if file and is_adoptable(package, staged, own := ResultFile.model_validate(file)):
            return layout.adopted(own, shape.copied_key, context.number, sets[0])
        result = read_result(storage(), ResultFile.model_validate(file)) if file else None
        counts = (
            np.array(contiguous(staged[IS_LATEST]))
            if IS_LATEST in staged.column_names
            else np.ones(len(staged), bool)
        )
        is_waiting = np.zeros(len(staged), bool)
        for rejects in filter(None, (package.rejects, rest["rejects"])):
            is_waiting[storage().read_arrow(rejects["path"], [RECORD])[RECORD].to_numpy() - 1] = True
        if waits and package.rejects:
            causes = (
                np.array(contiguous(staged[CAUSE]))
                if CAUSE in staged.column_names
                else np.full(len(staged), cause)
            )
            causes[storage().read_arrow(package.rejects["path"], [RECORD])[RECORD].to_numpy() - 1] = NEW
            staged = staged.drop_columns([CAUSE] * (CAUSE in staged.column_names)).append_column(
                CAUSE, pa.array(causes)
            )
        rows = entries_of(layout, context.number, staged, result, counts, cause, shape.has_states, is_waiting)
        path = context.path(f"contributions-{context.number}-{package.number}", ".parquet")
        return layout.write(storage(), path, rows, sets) if rows.num_rows else None

    with ThreadPoolExecutor(_THREADS) as threads:
        return list(filter(None, threads.map(write, packages_of(context))))


def merged(context: RunContext, layout: Layout, kept: Kept, own: Contributions) -> Contributions:
    """Takes in the newest segments for as long as each is not much larger than those after it together."""
    rows = [*kept.rows, own]
    sizes = [sum(file["rows"] for file in each.files) for each in rows]
    if own.since == 0 or (len(rows) <= MOST_SEGMENTS and sizes[0] >= sum(sizes[1:]) // 2):
        return own
    first = len(rows) - 2
    while first > 0 and sizes[first - 1] <= 4 * sum(sizes[first:]):
        first -= 1
    if len(rows) <= MOST_SEGMENTS and first > 0:
        return own
    taken, sets = Kept(rows[first:]), WriteSets(layout.target)
    own.since = rows[first].since
    if sum(map(bool, sizes[first:])) < 2:
        own.files, own.lookups = (
            [file for each in taken.rows for file in getattr(each, name)] for name in ("files", "lookups")
        )
        return own
    current = layout.select_current(storage(), taken.segments, sets)
    write = writer(context.path, layout, sets.listed, f"merged-{context.number}")
    with connect(storage()) as database:
        width = widest_of(storage(), [file for files in taken.segments for file in files])
        own.files = [
            write(rows).content()
            for rows in stream(database, f"SELECT {layout.columns} FROM ({current})", width)
        ]
        stem = context.path(f"merged-lookups-{context.number}")
        keep = f"SELECT {SEGMENT}, {POSITION} FROM ({current})"
        own.lookups = [
            file.content() for file in merged_lookups(database, storage(), stem, taken.lookups, keep)
        ]
    return own
