"""Which record modes a target can take."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import quoted
from etlcore.columns import bytes_of, contiguous
from etlcore.definitions.targets import Destination, Store
from etlcore.fields import RECORDMODE, Structure
from etlcore.messages import Message
from etlcore.transform.log import ADDITIVE_REFUSED, DELETION_REFUSED, UNKNOWN_MODE
from etlcore.transform.writes import Writes

MODES = ("", "N", "X", "A", "D", "R")


def with_plain_modes(rows: pa.Table) -> pa.Table:
    """SAP's update image Y is an after image. This comes last, as a routine may give Y another meaning."""
    modes = contiguous(rows[RECORDMODE])
    signs = bytes_of(modes)
    if not np.any((signs == ord("Y")) | (signs == ord(" "))):
        return rows
    modes = pc.ascii_rtrim(modes, " ")
    return rows.set_column(
        rows.column_names.index(RECORDMODE), RECORDMODE, pc.if_else(pc.equal(modes, "Y"), "", modes)
    )


def refused_modes(
    modes: pa.Array | pa.ChunkedArray, store: Store | Destination, target: Structure, writes: Writes
) -> dict[int, Message]:
    """Why rows that write these fields cannot go into the store, by row index."""
    modes = contiguous(modes)
    refusals = {mode: _refusal(mode, store, target, writes) for mode in pc.unique(modes).to_pylist()}
    refused = [mode for mode, message in refusals.items() if message]
    if not refused:
        return {}
    rows = pc.indices_nonzero(pc.is_in(modes, pa.array(refused)))
    pairs = zip(rows.to_pylist(), modes.take(rows).to_pylist(), strict=True)
    return {row: message for row, mode in pairs if (message := refusals[mode])}


def _refusal(mode: str, store: Store | Destination, target: Structure, writes: Writes) -> Message | None:
    if mode not in MODES:
        kind = UNKNOWN_MODE
        text = (
            f"{quoted(mode)} is no record mode. Use blank or Y, N, X, A, D or R; "
            "a start routine can translate other codes."
        )
    elif mode == "D" and store.type == "cube":
        kind = DELETION_REFUSED
        text = (
            f'The cube "{target.name}" cannot take a deletion (D), which does not say what to subtract. '
            "Load a standard store first, and the cube from its change log."
        )
    elif mode == "A" and store.type == "standard" and not _sums_key_figures(target, writes):
        kind = ADDITIVE_REFUSED
        text = (
            f'An additive record (A) needs a target that sums its key figures, and "{target.name}" '
            'does not. Give the rule of each key figure "aggregation: sum".'
        )
    elif mode == "A" and isinstance(store, Destination) and store.is_keyed:
        kind = ADDITIVE_REFUSED
        text = (
            f'An additive record (A) needs a target that sums, and the destination "{target.name}" '
            "overwrites. Sum in a store, and load the destination from that."
        )
    elif mode == "D" and not (isinstance(store, Store) or target.key or store.record_mode_column):
        kind = DELETION_REFUSED
        text = (
            f'In the destination "{target.name}", a deletion (D) would look like a new row. '
            'Give the destination a "record_mode_column", or a field with the rule DELETE_FLAG().'
        )
    else:
        return None
    return Message(kind, f"Field {RECORDMODE}: {text}", field=RECORDMODE, value=mode)


def _sums_key_figures(target: Structure, writes: Writes) -> bool:
    return {writes[name] for name in target.key_figures if name in writes} == {"sum"}
