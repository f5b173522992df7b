"""Which fields tell that two source records are about the same thing."""

from etlcore.definitions.flow import Flow
from etlcore.definitions.transformations import Routine
from etlcore.fields import Field, Structure
from etlcore.routines.checks.code import assigned_fields
from etlcore.routines.checks.sql import sql_assigned_fields
from etlcore.transform.compiled import compile_load
from etlcore.transform.effect import Effect
from etlcore.transform.keys import fields_behind_key
from etlcore.transform.writes import written_fields


def order_keys(plan: Flow, load: str, effect: Effect) -> list[tuple[Field, ...]]:
    """Records that agree in one of these keys wait behind a rejected one. Empty if any order will do."""
    name = plan.ends_of(load)[0]
    source, spec = plan.structure(name), plan.sources.get(name)
    of_row = tuple(source[field] for field in source.key)
    if effect.overwrites:
        key = effect.semantic_key
    else:
        key = (effect.semantic_key or of_row) if passes_modes_on(plan, load) else ()
    # Where a target adds, an image that overtook its row's before image would count beside the old state.
    has_before_images = bool(spec.record_mode) if spec else plan.stores[name].type == "standard"
    is_covered = bool(key) and set(key) <= set(of_row)
    keys = [key, of_row] if effect.accumulates and has_before_images and not is_covered else [key]
    return [each for each in keys if each]


def passes_modes_on(plan: Flow, load: str) -> bool:
    """Whoever reads such a target applies the source's images in the order in which they stand there."""
    source, target = plan.ends_of(load)
    store = plan.stores.get(target)
    keeps_modes = store.type == "append" if store else bool(plan.destinations[target].record_mode_column)
    if spec := plan.sources.get(source):
        delta = spec.delta
        return keeps_modes and bool(spec.record_mode or (delta and delta.type == "trigger"))
    return keeps_modes and plan.stores[source].type != "cube"


def replacing_key(plan: Flow, load: str, effect: Effect) -> tuple[Field, ...]:
    """A record leaves nothing of an earlier one that agrees in these fields. Empty where that is not sure."""
    chain = compile_load(plan, load)
    key, behind = chain[-1].target.key, fields_behind_key(chain)
    ways = {how for writes in written_fields(plan, load) for name, how in writes.items() if name not in key}
    if not effect.overwrites or ways - {"overwrite"} or not behind.is_complete:
        return ()
    for index, rules in enumerate(chain):
        made = fields_behind_key(chain[index + 1 :]).names if chain[index + 1 :] else set(key)
        read = fields_behind_key(chain[index:]).names
        if _assigned(rules.spec.start_routine, rules.source) & read:
            return ()
        if _assigned(rules.spec.end_routine, rules.target) & made:
            return ()
    return effect.behind_key


def _assigned(routine: Routine | None, structure: Structure) -> set[str]:
    if routine is None:
        return set()
    if routine.sql is not None:
        return set(sql_assigned_fields(routine.sql, structure))
    return set(assigned_fields(routine.python or "", structure))
