"""Converts a staged package to its fields' types."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlcore import fitting
from etlcore.columns import contiguous, counting
from etlcore.fields import DEFECT, NOTATION, RECORD, Field, Structure
from etlcore.fitting import Failure, fit, quoted
from etlcore.messages import Message, MessageKind, MessageLog
from etlcore.sources.causes import Defect
from etlcore.sources.notation.canonical import Notation
from etlcore.sources.notation.numbers import UNREADABLE

_CAUSED_BY_NOTATION = (fitting.NO_NUMBER, fitting.NO_DATE, fitting.NO_TIMESTAMP)


def convert_staged(staged: pa.Table, structure: Structure, log: MessageLog) -> pa.Table:
    """The sound records as typed fields and RECORD. Each of the others gets an error in the log."""
    parts, errors = [], []
    for start, rows, notation in _by_notation(staged):
        defects = _defects(rows)
        errors += [Message(Defect.of(text).kind, text, start + row + 1) for row, text in defects.items()]
        columns = {}
        for field in structure:
            columns[field.name], failures = _convert(contiguous(rows[field.name]), field, notation)
            errors += [
                _error(field, failure, start + row + 1)
                for row, failure in failures.items()
                if row not in defects
            ]
        parts.append(pa.table(columns | {RECORD: counting(rows.num_rows, start + 1)}))
    converted = pa.concat_tables(parts)
    if not errors:
        return converted
    for error in sorted(errors, key=lambda error: error.record or 0):
        log.add(error)
    rejected = pa.array([error.record for error in errors], pa.int64())
    return converted.filter(pc.invert(pc.is_in(converted[RECORD], rejected)))


def _by_notation(staged: pa.Table) -> Iterator[tuple[int, pa.Table, Notation | None]]:
    """Runs of rows that share a notation, with the index of their first. Typed sources have none."""
    if NOTATION not in staged.column_names or not staged.num_rows:
        yield 0, staged, None
        return
    notations = contiguous(staged[NOTATION].dictionary_encode())
    codes = notations.indices.fill_null(-1).to_numpy()
    starts = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist()]
    for start, end in zip(starts, [*starts[1:], len(codes)], strict=True):
        yield start, staged.slice(start, end - start), Notation.parse(notations[start].as_py() or "")


def _defects(rows: pa.Table) -> dict[int, str]:
    if DEFECT not in rows.column_names or rows[DEFECT].null_count == rows.num_rows:
        return {}
    return {row: text for row, text in enumerate(rows[DEFECT].to_pylist()) if text is not None}


def _convert(cells: pa.Array, field: Field, notation: Notation | None) -> tuple[pa.Array, dict[int, Failure]]:
    if notation is None or cells.type != pa.string():
        fitted = fit(cells, field.type)
        return fitted.values, fitted.failures
    cells = cells.fill_null("") if cells.null_count else cells
    fitted = fit(notation.canonical(cells, field.type), field.type)
    written = zip(
        fitted.failures.items(),
        cells.take(pa.array(fitted.failures.keys(), pa.int64())).to_pylist(),
        strict=True,
    )
    failures = {row: _as_written(failure, cell, field, notation) for (row, failure), cell in written}
    return fitted.values, failures


def _as_written(failure: Failure, cell: str, field: Field, notation: Notation) -> Failure:
    text = failure.text.replace(quoted(failure.value), quoted(cell), 1)
    if failure.number in _CAUSED_BY_NOTATION and failure.value.startswith(UNREADABLE):
        text = f"{text} {notation.remedy(cell, field.type)}"
    return replace(failure, value=cell, text=text)


def _error(field: Field, failure: Failure, record: int) -> Message:
    kind = MessageKind("E", "VALUE", failure.number)
    return Message(kind, f"Field {field.name}: {failure.text}", record, field=field.name, value=failure.value)
