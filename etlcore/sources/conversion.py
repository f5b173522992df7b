"""Converts a staged package to its fields' types."""

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import counting
from etlcore.fields import RECORD, Structure
from etlcore.fitting import fit
from etlcore.messages import Message, MessageKind, MessageLog


def convert_staged(staged: pa.Table, structure: Structure, log: MessageLog) -> pa.Table:
    columns = {}
    rejected: set[int] = set()
    for field in structure:
        fitted = fit(staged[field.name], field.type)
        columns[field.name] = fitted.values
        rejected.update(fitted.failures)
        for row, failure in fitted.failures.items():
            kind, text = MessageKind("E", "VALUE", failure.number), f"Field {field.name}: {failure.text}"
            log.add(Message(kind, text, record=row + 1, field=field.name, value=failure.value))
    rows = counting(staged.num_rows)
    table = pa.table(columns | {RECORD: counting(staged.num_rows, 1)})
    return table.filter(pc.invert(pc.is_in(rows, pa.array(rejected, pa.int64())))) if rejected else table
