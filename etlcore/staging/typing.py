"""Casts a staged package to its fields' types."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore import casting
from etlcore.casting import Failure, cast, quoted
from etlcore.columns import contiguous, counting
from etlcore.definitions.flow import Reference
from etlcore.fields import DEFECT, LINE, NOTATION, RECORD, Field, Structure
from etlcore.messages import Finding, Message, MessageKind, MessageLog
from etlcore.rounding import (
    ROUNDED_ON_READING,
    Roundings,
    always_round,
    cast_rounding,
    field_finding,
    roundings,
)
from etlcore.staging.cell_causes import CENTURY_ASSUMED, Defect
from etlcore.staging.notation.canonical import Notation, Reading
from etlcore.staging.notation.codes import damaged_codes
from etlcore.staging.notation.dates import CENTURY_START
from etlcore.staging.notation.guards import unguarded
from etlcore.staging.notation.misfits import explained
from etlcore.staging.padding import PADDING_REMOVED, is_padded, unpadded
from etlcore.staging.respellings import guards_removed


def cast_staged(staged: pa.Table, structure: Structure, log: MessageLog) -> pa.Table:
    """The sound records as typed fields and RECORD. Each of the others gets an error in the log."""
    typed, rounded = cast_unreported(staged, structure, log)
    report_roundings(staged, structure, rounded, typed, log)
    return typed


def cast_unreported(
    staged: pa.Table, structure: Structure, log: MessageLog
) -> tuple[pa.Table, dict[str, Roundings]]:
    """Also gives by field the values that were rounded, for a caller that knows which of them matter."""
    parts, errors, rounded = [], [], dict[str, Roundings]()
    for start, rows, notation in _by_notation(staged):
        defects = _defects(rows)
        errors += [Message(Defect.of(text).kind, text, start + row + 1) for row, text in defects.items()]
        columns = {}
        for field in structure:
            cells = contiguous(rows[field.name])
            if is_padded(field, structure):
                cells, padded = unpadded(cells)
                if padded:
                    log.report(Finding(PADDING_REMOVED, "Read without trailing blanks", padded, "value"))
            columns[field.name], failures, lost = _cast_all(cells, field, notation, structure, log)
            if lost:
                rounded.setdefault(field.name, {}).update({start + row: each for row, each in lost.items()})
            errors += [
                _error(structure.name, field, failure, start + row + 1)
                for row, failure in failures.items()
                if row not in defects
            ]
        parts.append(pa.table(columns | {RECORD: counting(rows.num_rows, start + 1)}))
    typed = pa.concat_tables(parts)
    if not errors:
        return typed, rounded
    for error in sorted(errors, key=lambda error: error.record or 0):
        log.add(error)
    rejected = pa.array([error.record for error in errors], pa.int64())
    return typed.filter(pc.invert(pc.is_in(typed[RECORD], rejected))), rounded


def report_roundings(
    staged: pa.Table, source: Structure, rounded: Mapping[str, Roundings], kept: pa.Table, log: MessageLog
) -> None:
    """Only those of the records in `kept`."""
    records = set(kept[RECORD].to_pylist()) if rounded else set()

    def place(row: int) -> str:
        line = staged[LINE][row].as_py() if LINE in staged.column_names else None
        return f" on line {line}" if line else ""

    for name, every in rounded.items():
        if own := {row: each for row, each in every.items() if row + 1 in records}:
            field = source[name]
            cause = f'Reading rounds {name} of "{source.name}", which is {field.type}'
            owner = Reference("sources", source.name)
            log.report(field_finding(ROUNDED_ON_READING, cause, owner, field, own, place))


def _by_notation(staged: pa.Table) -> Iterator[tuple[int, pa.Table, Notation | None]]:
    """Runs of rows that share a notation, with the index of their first. Typed sources have none."""
    if NOTATION not in staged.column_names or not staged.num_rows:
        yield 0, staged, None
        return
    notations = contiguous(staged[NOTATION].dictionary_encode())
    codes = notations.indices.fill_null(-1).to_numpy()
    starts = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist()]
    for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
        written = notations[start].as_py()
        yield start, staged.slice(start, end - start), None if written is None else Notation.parse(written)


def _defects(rows: pa.Table) -> dict[int, str]:
    if DEFECT not in rows.column_names or rows[DEFECT].null_count == rows.num_rows:
        return {}
    return {row: text for row, text in enumerate(rows[DEFECT].to_pylist()) if text is not None}


def _cast_all(
    cells: pa.Array, field: Field, notation: Notation | None, source: Structure, log: MessageLog
) -> tuple[pa.Array, dict[int, Failure], Roundings]:
    if notation is None or cells.type != pa.string():
        return _cast(cells, field)
    cells = cells.fill_null("") if cells.null_count else cells
    reading = notation.read(cells, field)
    texts = reading.texts
    if field.type.kind in ("char", "text") and texts is not cells:
        texts = unpadded(texts)[0] if is_padded(field, source) else texts  # A guard may hold padding.
        if count := pc.not_equal(unguarded(cells, notation.guards), cells).true_count:
            log.report(guards_removed(field, count, is_padded(field, source)))
    values, failures, rounded = _cast(texts, field)
    if reading.assumed_century is not None:
        _report_century(cells, reading, field, log)
    written = zip(
        failures.items(), cells.take(pa.array(failures.keys(), pa.int64())).to_pylist(), strict=True
    )
    failures = {
        row: explained(failure, cell, field, notation, source.name) for (row, failure), cell in written
    }
    return values, failures | damaged_codes(cells, field), rounded


def _report_century(cells: pa.Array, reading: Reading, field: Field, log: MessageLog) -> None:
    cells, dates = cells.filter(reading.assumed_century), reading.texts.filter(reading.assumed_century)
    if not len(dates):
        return
    # A wrong century shows at either end.
    ends = (pc.index(dates, end).as_py() for end in pc.min_max(dates).values())
    examples = (f"{quoted(cells[row].as_py())} is {dates[row].as_py()[:10]}" for row in ends)
    cause = f"Years of two digits in {field.name} are taken to lie in {CENTURY_START} to {CENTURY_START + 99}"
    advice = 'If they lie elsewhere, set the source\'s "century_start".'
    log.report(
        Finding(CENTURY_ASSUMED, cause, len(dates), "value", (*dict.fromkeys(examples),), None, advice)
    )


def _cast(column: pa.Array, field: Field) -> tuple[pa.Array, dict[int, Failure], Roundings]:
    typed = (cast_rounding if field.round else cast)(column, field.type)
    return typed.values, typed.failures, {} if field.round else roundings(column, typed, field.type)


def _error(source: str, field: Field, failure: Failure, record: int) -> Message:
    kind, text = MessageKind("E", "VALUE", failure.number), f"Field {field.name}: {failure.text}"
    if failure.number != casting.NOT_WHOLE:
        return Message(kind, text, record, field=field.name, value=failure.value, remedies=failure.remedies)
    remedy = always_round(Reference("sources", source), field)
    return Message(kind, text, record, field=field.name, value=failure.value, remedies=(remedy,))
