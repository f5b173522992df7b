"""What the worker tells its child about the plan and the stores."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from etlcore.casting import as_text
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError, suggestion
from etlcore.fields import Field
from etlcore.routines.results import cast_returned
from etlcore.sandbox.earlier_answers import EarlierAnswers
from etlcore.sandbox.protocol.replies import Question
from etlcore.sandbox.protocol.stores import reader_content
from etlcore.sandbox.scratch import Scratch
from etlcore.stores.query import reads_store
from etlcore.stores.reader import StoreReader


def answer(
    question: Question,
    table: pa.Table | None,
    flow: Flow,
    stores: Mapping[str, StoreReader],
    scratch: Scratch,
    earlier: EarlierAnswers | None = None,
) -> tuple[dict[str, Any], pa.Table | None]:
    if question.about == "flow":
        return {"flow": flow.content()}, None
    if question.about == "snapshots":
        read = [name for name in stores if reads_store(question.sql, name)]
        scratch.take_back()
        return {"snapshots": {name: reader_content(stores[name], scratch) for name in read}}, None
    try:
        return {}, _rows(question, table, stores, earlier)
    except LoadlightError as error:
        return {"refusal": str(error)}, None


def _rows(
    question: Question,
    matching: pa.Table | None,
    stores: Mapping[str, StoreReader],
    earlier: EarlierAnswers | None,
) -> pa.Table:
    if question.store not in stores:
        raise LoadlightError(
            f'This request has no store "{question.store}".{suggestion(question.store, stores)} '
            "A store is available if its whole name stands in quotes in the code."
        )
    reader = stores[question.store]
    if matching is not None:
        matching = pa.table(
            {name: plain_values(matching[name], reader.field(name)) for name in matching.column_names}
        )
    return (
        earlier.read(reader, question.columns, matching)
        if earlier
        else reader.read(question.columns, matching)
    )


def plain_values(column: pa.ChunkedArray, field: Field) -> pa.Array | pa.ChunkedArray:
    """Mixed values as text. One that does not fit the field still does not, and so matches nothing."""
    if not pa.types.is_struct(column.type):
        return column
    typed = cast_returned(column, field.type)
    texts = as_text(typed.values).to_pylist()
    return pa.array(
        [typed.failures[row].value if row in typed.failures else text for row, text in enumerate(texts)]
    )
