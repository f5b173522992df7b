"""What the worker tells its child about the plan and the stores."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError, suggestion
from etlcore.fields import Structure
from etlcore.routines.replies import Question
from etlcore.routines.results import fit_returned
from etlcore.routines.snapshots import snapshot_content
from etlcore.stores.snapshot import StoreSnapshot


def answer(
    question: Question, table: pa.Table | None, flow: Flow, stores: Mapping[str, StoreSnapshot]
) -> tuple[dict[str, Any], pa.Table | None]:
    if question.about == "flow":
        return {"flow": flow.content()}, None
    if question.about == "snapshots":
        return {"snapshots": {name: snapshot_content(snapshot) for name, snapshot in stores.items()}}, None
    try:
        return {}, _rows(question, table, stores)
    except LoadlightError as error:
        return {"refusal": str(error)}, None


def _rows(question: Question, matching: pa.Table | None, stores: Mapping[str, StoreSnapshot]) -> pa.Table:
    if question.store not in stores:
        raise LoadlightError(
            f'This request has no store "{question.store}".{suggestion(question.store, stores)} '
            "A store is available if its whole name stands in quotes in the code."
        )
    snapshot = stores[question.store]
    columns = question.columns and [_field_name(snapshot.structure, name) for name in question.columns]
    return snapshot.read(columns, None if matching is None else _as_stored(matching, snapshot.structure))


def _as_stored(matching: pa.Table, structure: Structure) -> pa.Table:
    """A value that does not fit the store's field cannot be in the store, so its row is left out."""
    columns, unfit = {}, set[int]()
    for given_name, column in zip(matching.column_names, matching.columns, strict=True):
        name = _field_name(structure, given_name)
        fitted = fit_returned(column, structure[name].type)
        columns[name] = fitted.values
        unfit.update(fitted.failures)
    table = pa.table(columns)
    return table.filter(pa.array([row not in unfit for row in range(len(table))])) if unfit else table


def _field_name(structure: Structure, name: str) -> str:
    field = structure.find(name)
    if field is None:
        raise LoadlightError(
            f'Store {structure.name} has no field "{name}".{suggestion(name, structure.names)} '
            "Pass only columns that the store has, under its names."
        )
    return field.name
