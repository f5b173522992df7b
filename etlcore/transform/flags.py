"""What DELETE_FLAG() makes of a deletion that comes with no record, as those of a snapshot do."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import NoReturn

import pyarrow as pa

from etlcore.columns import empty_column
from etlcore.definitions.flow import Flow
from etlcore.fields import RECORDMODE
from etlcore.formulas.context import Context
from etlcore.messages import Message, MessageError, MessageKind
from etlcore.storage.duckdb_connection import literal
from etlcore.stores.reader import StoreReader
from etlcore.transform.compiled import compile_load
from etlcore.transform.writes import Writes

FLAG_RUNS_CODE = MessageKind("E", "PACKAGE", 30)


def deletion_flags(
    plan: Flow, load: str, stores: Mapping[str, StoreReader], today: date, mode: str = "D"
) -> dict[str, pa.Array]:
    """The target's flag fields, each with its one value for a deletion whose fields are all empty."""
    context, flags = Context(plan, stores, _refuse_code, today), dict[str, pa.Array]()
    for rules in compile_load(plan, load):
        empty = {field.name: empty_column(field.type, 1) for field in rules.source}
        row, flags = pa.table(empty | flags | {RECORDMODE: [mode]}), {}
        for rule in rules:
            if rule.is_delete_flag and rule.formula and rule.target.name not in flags:
                result = rule.formula.evaluate(row, context)
                for error in result.errors.values():
                    raise MessageError(error)
                flags[rule.target.name] = result.values
    return flags


def flag_tests(plan: Flow, load: str) -> dict[str, str]:
    """For each flag field, the SQL that follows its name and holds for a row that is flagged as deleted."""
    today = date.today()
    try:
        if not (deleted := deletion_flags(plan, load, {}, today)):
            return {}
        long_ago = deletion_flags(plan, load, {}, today - timedelta(days=400))
        alive = deletion_flags(plan, load, {}, today, mode="")
    except (KeyError, MessageError):  # A flag depends on a store's rows, on code or on the record.
        return {}
    return {
        # A flag may be the day of the deletion.
        name: f"IS NOT DISTINCT FROM {_sql(value)}"
        if value == long_ago[name]
        else f"IS DISTINCT FROM {_sql(alive[name])}"
        for name, value in deleted.items()
        if value != alive[name]
    }


def flag_values(plan: Flow, load: str, stores: Mapping[str, StoreReader], today: date) -> dict[str, str]:
    """As SQL, for a reverse image."""
    return {name: _sql(value) for name, value in deletion_flags(plan, load, stores, today, "R").items()}


def _sql(values: pa.Array) -> str:
    return "NULL" if (value := values[0].as_py()) is None else literal(str(value))


def as_flagged(deletions: pa.Table, flags: Mapping[str, pa.Array]) -> pa.Table:
    """With flags, the deletions become after images, to be delivered with `deletion_writes`."""
    for name, value in ({**flags, RECORDMODE: pa.array([""])} if flags else {}).items():
        column = pa.repeat(value[0], deletions.num_rows)
        deletions = deletions.set_column(deletions.column_names.index(name), name, column)
    return deletions


def deletion_writes(plan: Flow, load: str) -> list[Writes]:
    rules = compile_load(plan, load)[-1]
    return [dict.fromkeys([*rules.target.key, *sorted(rules.flags)] if rules.flags else (), "overwrite")]


def _refuse_code(path: tuple[str, ...], code: str, function: str, values: pa.Array) -> NoReturn:
    text = f'The rule with DELETE_FLAG() calls the Python of "{path[1]}", which a snapshot cannot. Use IF.'
    raise MessageError(Message(FLAG_RUNS_CODE, text))
