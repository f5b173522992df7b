"""Running single records through a load again, to learn what became of them or where they belong."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from etlcore.columns import contiguous
from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Rule, Transformation
from etlcore.fields import DEFECT, POSITION, RECORD, RECORDMODE, Structure
from etlcore.formulas.language.syntax import written_name
from etlcore.messages import MessageLog
from etlcore.staging.typing import cast_staged
from etlcore.stores.activation.fold import replaced
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import fields_behind, fields_behind_key
from etlcore.transform.modes import MODES


def mode_column(plan: Flow, load: str) -> str:
    """The column of a staged package that holds the record mode, if it has one."""
    source, _ = plan.ends_of(load)
    named = plan.record_mode_of(source)
    return plan.structure(source)[named].name if named else RECORDMODE


def plain_modes(staged: pa.Table, column: str) -> pa.Array:
    """A source's own code counts as an after image. If it means a deletion, the old row goes as well."""
    if column not in staged.column_names:
        return pa.repeat("", staged.num_rows)
    modes = pc.utf8_trim_whitespace(contiguous(staged[column]).fill_null(""))
    return pc.if_else(pc.is_in(modes, pa.array(MODES)), modes, "")


def typed(staged: pa.Table, source: Structure) -> pa.Table:
    """The records that can be cast, as a package that needs no casting."""
    if DEFECT not in staged.column_names or not staged.num_rows:
        return staged
    rows = cast_staged(staged, source, MessageLog())
    kept = pc.subtract(rows[RECORD], 1)
    for name in (RECORDMODE, POSITION):
        if name in staged.column_names and name not in rows.column_names:
            rows = rows.append_column(name, staged[name].take(kept))
    return rows.drop_columns(RECORD)


def with_mode(rows: pa.Table, column: str, mode: str) -> pa.Table:
    modes = pa.repeat(mode, rows.num_rows)
    return replaced(rows, column, modes) if column in rows.column_names else rows.append_column(column, modes)


def as_deletions(plan: Flow, load: str, rows: pa.Table) -> pa.Table:
    """Texts outside the keys are emptied, so that a bad value there does not hide the key."""
    chain = compile_load(plan, load)
    behind, source = fields_behind_key(chain), chain[0].source
    for name in set(source.names) - behind.names - set(source.key) if behind.is_complete else ():
        if pa.types.is_string(rows[name].type):
            rows = replaced(rows, name, pa.repeat("", rows.num_rows))
    return with_mode(typed(rows, source), mode_column(plan, load), "D")


def negated(rows: pa.Table, names: Collection[str]) -> pa.Table:
    for name in names:
        rows = replaced(rows, name, pc.negate(rows[name]))
    return rows


def reversed_fields(plan: Flow, load: str) -> set[str]:
    """The source's fields that a before image carries with the other sign."""
    chain = compile_load(plan, load)
    figures = set(chain[0].source.key_figures)
    if chain[0].source.name in plan.stores:
        return figures
    # Any number of a file counts as a key figure, an id or a year too. Its use tells them apart.
    return (figures & fields_behind(chain, chain[-1].target.key_figures).names) - fields_behind_key(
        chain
    ).names


def key_plan(plan: Flow, load: str) -> Flow:
    """The load without the routines that see its package. A deletion then meets only what makes its key."""
    spec, mode = plan.loads[load], mode_column(plan, load)
    filters = {name: lines for name, lines in spec.filter.items() if name.casefold() != mode.casefold()}
    bare = {name: _without_routines(plan, plan.transformations[name]) for name in spec.transformation}
    # A cube would refuse the deletion.
    target = plan.ends_of(load)[1]
    stores = {name: store for name, store in plan.stores.items() if name == target}
    keyed = {name: store.model_copy(update={"type": "standard"}) for name, store in stores.items()}
    loads = {load: spec.model_copy(update={"filter": filters})}
    return plan.overlaid(Flow(loads=loads, transformations=bare, stores=keyed))


def _without_routines(plan: Flow, spec: Transformation) -> Transformation:
    if not spec.expert_routine:
        return spec.model_copy(update={"start_routine": None, "end_routine": None, "end_routine_fields": ()})
    source, target = plan.structure(spec.source), plan.structure(spec.target)
    namesakes = [
        field for field in target if (own := source.find(field.name)) and own.type.kind == field.type.kind
    ]
    rules = {field.name: Rule(formula=written_name(field.name)) for field in namesakes}
    return Transformation(source=spec.source, target=spec.target, rules=rules)
