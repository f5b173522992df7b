"""The steps that hand the whole package to a routine."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.casting import as_text
from etlcore.columns import arrow_schema, contiguous
from etlcore.fields import RECORD, RECORDMODE, RULE_GROUP, Field, Structure
from etlcore.messages import Message, MessageError
from etlcore.sandbox.routine_process import PackageKind, PackageRoutines
from etlcore.transform.compiled import CompiledRules
from etlcore.transform.keys import is_filled
from etlcore.transform.log import FIELD_NOT_LISTED, MODE_LOST, NO_RECORD_COLUMN
from etlcore.transform.progress import Progress
from etlcore.transform.restoring import Restoring
from etlcore.transform.writes import stated_aggregations


def run_routine(
    kind: PackageKind, rules: CompiledRules, routines: PackageRoutines, progress: Progress
) -> pa.Table:
    output = _without_mode(rules.source) if kind == "start_routine" else rules.target
    returned = routines.run_on_package(kind, progress.rows, output)
    restoring = Restoring(progress.rows, returned.rows)
    path, title = _path(rules, kind), kind.replace("_", " ")

    records = restoring.numbered(progress.first_free_record)
    progress.first_free_record += restoring.records.null_count
    if restoring.has_lost_records:
        text = (
            f"The {title} returned no {RECORD}, so its rows count as added and the package's records as "
            f"filtered. Return {RECORD} to tie each row to its line."
        )
        progress.log.add(Message(NO_RECORD_COLUMN, text, routine=path))
    if (modes := restoring.modes()) is None:
        text = (
            f"The {title} returned rows without {RECORDMODE}, and {RECORD} does not tell it. The package "
            f"holds deletions or images that would be taken for new records. Return {RECORDMODE}."
        )
        raise MessageError(Message(MODE_LOST, text, routine=path))

    rows = returned.rows.select(output.names).append_column(RECORD, records).append_column(RECORDMODE, modes)
    if RULE_GROUP in progress.rows.column_names:
        rows = rows.append_column(RULE_GROUP, restoring.groups())
    progress.log.add_for_rows(rows, returned.failures)
    if kind == "end_routine":
        _refuse_unlisted_changes(rows, rules)
    if returned.keep_order:
        progress.keeps_order = True
        return rows
    order = restoring.order()
    return rows if order is None else rows.take(order)


def no_rows(target: Structure) -> pa.Table:
    return pa.schema([*arrow_schema(target), (RECORD, pa.int64()), (RECORDMODE, pa.string())]).empty_table()


def follow_mode_field(given: pa.Table, rows: pa.Table, name: str) -> pa.Table:
    """A source's record_mode field and RECORDMODE are one, so a start routine may set either."""
    before = given[RECORDMODE].take(pc.index_in(rows[RECORD], given[RECORD])).fill_null("")
    modes = pc.if_else(pc.equal(rows[RECORDMODE], before), rows[name], rows[RECORDMODE])
    for column in (name, RECORDMODE):
        rows = rows.set_column(rows.column_names.index(column), column, modes)
    return rows


def _refuse_unlisted_changes(rows: pa.Table, rules: CompiledRules) -> None:
    written = {group: stated_aggregations(rules.spec, rules.target, group) for group in rules.groups}
    for field in rules.target:
        lacking = [group for group, names in written.items() if field.name not in names]
        if not lacking:
            continue
        changed = is_filled(contiguous(rows[field.name]), field)
        if len(lacking) < len(written):
            changed = pc.and_(changed, pc.is_in(contiguous(rows[RULE_GROUP]), pa.array(lacking)))
        if changed.true_count:
            example = rows.filter(changed)[:1]
            group = example[RULE_GROUP][0].as_py() if len(lacking) < len(written) else ""
            raise MessageError(_not_listed(rules, group, field, example[field.name]))


def _not_listed(rules: CompiledRules, group: str, field: Field, example: pa.ChunkedArray) -> Message:
    where = f' in the rule group "{group}"' if group else ""
    return Message(
        FIELD_NOT_LISTED,
        f"Field {field.name}: the end routine sets it, but it has no rule{where}, so the value would not be "
        f'written. Add {field.name} to "end_routine_fields".',
        field=field.name,
        value=as_text(contiguous(example))[0].as_py(),
        routine=_path(rules, "end_routine"),
    )


def _path(rules: CompiledRules, kind: PackageKind) -> str:
    return f"transformations/{rules.name}/{kind}"


def _without_mode(source: Structure) -> Structure:
    return replace(source, fields=tuple(field for field in source if field.name != RECORDMODE))
