"""Writes what became of each key: the change log, the new rows, and masks over those they supersede."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.fields import RECORDMODE, Structure
from etlcore.stores.activation.compaction import compacted
from etlcore.stores.activation.faults import overflow
from etlcore.stores.activation.fold import Outcome, differs, replaced
from etlcore.stores.layout import PART, ROW
from etlcore.stores.masks import read_masks, superseded_rows, write_masks
from etlcore.stores.parts import PartWriter
from etlcore.stores.state import Activated, ChangeLog, Part, StoreState

_WRITING_THREADS = 2


@dataclass(frozen=True)
class _Written:
    """What one batch of keys changed."""

    log: list[Part]
    added: list[Part]
    superseded: pa.Table  # PART and ROW.
    counts: np.ndarray  # New, changed and deleted.


def apply_changes(
    writer: PartWriter, state: StoreState, touched: Sequence[Part], outcomes: Iterable[Outcome]
) -> Activated:
    """The PART of a stored row is an index into `touched`."""
    masks = read_masks(writer.storage, touched)
    superseded: dict[str, np.ndarray] = {}
    log, added, counts = [], [], np.zeros(3, int)
    for written in _write_all(writer, outcomes):
        log += written.log
        added += written.added
        counts += written.counts
        indexes, rows = (column.to_numpy() for column in written.superseded.columns)
        for index in np.unique(indexes):
            part = touched[index]
            if part.path not in superseded:
                superseded[part.path] = superseded_rows(part, masks)
            superseded[part.path][rows[indexes == index]] = True
    if not log:
        return Activated(state=state)
    parts = compacted(writer, _masked(writer, state.parts, superseded) + added, "N")
    new, changed, deleted = counts.tolist()
    return Activated(
        state=StoreState(parts=parts), changes=ChangeLog(parts=log), new=new, changed=changed, deleted=deleted
    )


def _masked(writer: PartWriter, parts: Sequence[Part], superseded: dict[str, np.ndarray]) -> list[Part]:
    mask = writer.new_path("mask")
    if superseded:
        write_masks(writer.storage, mask, superseded)
    return [
        part.model_copy(update={"mask": mask, "hidden": int(superseded[part.path].sum())})
        if part.path in superseded
        else part
        for part in parts
    ]


def _write_all(writer: PartWriter, outcomes: Iterable[Outcome]) -> Iterator[_Written]:
    """In order, and with few batches in memory, which Executor.map would not keep to."""
    pending: deque[Future[_Written]] = deque()
    with ThreadPoolExecutor(_WRITING_THREADS) as threads:
        for keys in outcomes:
            pending.append(threads.submit(_write, writer, keys))
            if len(pending) > _WRITING_THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _write(writer: PartWriter, keys: Outcome) -> _Written:
    structure = writer.structure
    others = [name for name in structure.names if name not in structure.key]
    new = keys.exists & ~keys.was_stored
    changed = keys.exists & keys.was_stored & differs(keys.before, keys.after, others)
    deleted = keys.was_stored & ~keys.exists
    leaving, entering = changed | deleted, changed | new
    before, after = keys.before.filter(leaving), keys.after.filter(entering)
    log = added = [writer.write(after, "N")] if after.num_rows else []
    if before.num_rows:
        images = [
            _with_modes(_reversed(before.select(structure.names), structure), deleted[leaving], "R", "X"),
            _with_modes(after, new[entering], "N", ""),
        ]
        places = np.concatenate([np.flatnonzero(leaving), np.flatnonzero(entering)])
        log = [writer.write(pa.concat_tables(images).take(np.argsort(places, kind="stable")), None)]
    return _Written(log, added, before.select([PART, ROW]), np.sum([new, changed, deleted], axis=1))


def _with_modes(rows: pa.Table, chosen: np.ndarray, mode: str, otherwise: str) -> pa.Table:
    return rows.append_column(RECORDMODE, pc.if_else(chosen, mode, otherwise))


def _reversed(rows: pa.Table, structure: Structure) -> pa.Table:
    for name in structure.key_figures:
        values, kind = rows[name], structure[name].type.kind
        if kind == "int" and (row := pc.index(values, -(2**63)).as_py()) >= 0:
            opposite = replaced(rows.slice(row, 1), name, pa.array([2**63], pa.uint64()))
            raise overflow(structure, structure[name], opposite)
        # Negating a float zero would give -0.0.
        rows = replaced(rows, name, pc.subtract(0.0, values) if kind == "float" else pc.negate(values))
    return rows
