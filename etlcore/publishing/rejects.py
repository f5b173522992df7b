"""Rejected records in the form in which the error stack keeps them, and back."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.columns import contiguous
from etlcore.fields import DEFECT, FILE, LINE, NOTATION, POSITION, RECORD, RECORDMODE, Structure
from etlcore.messages import Message
from etlcore.publishing.tracing import typed
from etlcore.staging.cell_causes import Defect
from etlcore.staging.notation.canonical import Notation
from etlcore.stores.activation.fold import replaced

CAUSE = "__cause"

_DAMAGED_CELL = re.compile(r"^#[A-Z][A-Z0-9/_]+[!?]?$|\N{REPLACEMENT CHARACTER}")
_CAUSE_TYPE = pa.struct(
    {"id": pa.string(), "number": pa.int32(), "text": pa.string(), "field": pa.string(), "value": pa.string()}
)


@dataclass(frozen=True)
class SourceRecord:
    position: int
    values: Mapping[str, str]  # As read. From a store or triggers, they include RECORDMODE.
    notation: str | None = None  # Only a file has one.
    defect: str = ""
    file: str = ""
    line: int | None = None


def rejects_of(staged: pa.Table, causes: Mapping[int, Message]) -> pa.Table:
    """The staged rows of these records, with RECORD and CAUSE."""
    records = sorted(causes)
    described = [
        {"id": m.kind.id, "number": m.kind.number, "text": m.text, "field": m.field, "value": m.value}
        for m in map(causes.__getitem__, records)
    ]
    rows = staged.take(pa.array([record - 1 for record in records], pa.int64()))
    rows = rows.append_column(RECORD, pa.array(records, pa.int64()))
    return rows.append_column(CAUSE, pa.array(described, _CAUSE_TYPE))


def source_records(rows: pa.Table, structure: Structure) -> Iterator[SourceRecord]:
    def column(name: str) -> list:
        return rows[name].to_pylist() if name in rows.column_names else [None] * rows.num_rows

    names = [name for name in dict.fromkeys([*structure.names, RECORDMODE]) if name in rows.column_names]
    texts = zip(*(as_text(contiguous(rows[name])).fill_null("").to_pylist() for name in names), strict=True)
    origins = zip(*map(column, (POSITION, NOTATION, DEFECT, FILE, LINE)), strict=True)
    for values, (position, notation, defect, file, line) in zip(texts, origins, strict=True):
        by_name = dict(zip(names, values, strict=True))
        yield SourceRecord(position, by_name, notation, defect or "", file or "", line)


def restaged(records: Sequence[SourceRecord], names: Iterable[str]) -> pa.Table:
    """A field for which a record has no value is empty."""
    fields = {name: [record.values.get(name, "") for record in records] for name in names}
    return pa.table(
        {name: pa.array(values, pa.string()) for name, values in fields.items()}
        | {
            LINE: pa.array([record.line for record in records], pa.int64()),
            FILE: pa.array([record.file for record in records], pa.string()).dictionary_encode(),
            NOTATION: pa.array([record.notation for record in records], pa.string()).dictionary_encode(),
            DEFECT: pa.array([record.defect or None for record in records], pa.string()),
            POSITION: pa.array([record.position for record in records], pa.int64()),
        }
    )


def identity_of(record: SourceRecord, place: object = None) -> bytes:
    # Empty values are left out, so that a field that the source has gained changes nothing.
    # A store's change log calls a row new, and its active table does not.
    filled = sorted(each for each in record.values.items() if each[1] and each != (RECORDMODE, "N"))
    # A source may gain settings such as `empty_values` while its entries wait, so only the marks count.
    notation = None if record.notation is None else Notation.parse(record.notation)[:2]
    return hashlib.sha256(json.dumps([filled, notation, place]).encode()).digest()


def with_corrections(staged: pa.Table, records: Sequence[SourceRecord], source: Structure) -> pa.Table:
    """The rows at the records' positions get their values. A store's rows stay typed."""
    if not records:
        return staged
    names = [name for name in dict.fromkeys([*source.names, RECORDMODE]) if name in staged.column_names]
    corrected, is_typed = restaged(records, names), DEFECT not in staged.column_names
    if is_typed:
        corrected = typed(corrected, source)
    found = pc.index_in(contiguous(staged[POSITION]), contiguous(corrected[POSITION]))
    for name in names if is_typed else [*names, DEFECT]:
        own, new = contiguous(staged[name]), contiguous(corrected[name]).take(found)
        if is_typed:
            new = new.cast(own.type)
        elif own.type != pa.string():
            # As text, a column would be read in the file's notation, so it keeps its type where it can.
            own, new = _in_one_type(own, new)
        staged = replaced(staged, name, pc.if_else(found.is_valid(), new, own))
    return staged


def _in_one_type(own: pa.Array, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    try:
        return own, pc.if_else(pc.equal(texts, ""), None, texts).cast(own.type)
    except pa.ArrowException:
        return as_text(own), texts


def is_mended(defect: str, corrected: Mapping[str, str], others: Iterable[str]) -> bool:
    """Whether the defect lay in one cell, and that has been corrected. `corrected` has the texts before.

    In a row that could not be split, any field may hold a part of another.
    """
    if Defect.of(defect) not in (Defect.CELL_ERROR, Defect.OTHER):
        return False
    is_named = any(
        re.search(rf"[Ff]ield {re.escape(name)}(:| has )", defect) or f'The text "{text[:80]}"' in defect
        for name, text in corrected.items()
    )
    # A defect names one cell, though a row may have several.
    return is_named and not any(_DAMAGED_CELL.search(text) for text in others)
