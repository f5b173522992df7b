"""The load that runs a transformation on its sample, and the part of the draft that it needs."""

from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load
from etlcore.definitions.targets import Store
from etlcore.errors import LoadlightError

SAMPLE_LOAD = "(sample)"  # No object can have this name.
SAMPLE_SECONDS = 20


def chain_to(flow: Flow, transformation: str) -> tuple[str, ...]:
    """An InfoSource holds no records, so they come through a transformation that fills it."""
    source = flow.transformations[transformation].source
    if source not in flow.infosources:
        return (transformation,)
    used = [
        load.transformation[0] for load in flow.loads.values() if load.transformation[1:] == (transformation,)
    ]
    filling = [
        name
        for name, spec in flow.transformations.items()
        if spec.target == source and spec.source not in flow.infosources
    ]
    if not used + filling:
        raise LoadlightError(f"No active transformation fills {source}, so it has no records to show yet.")
    return (used + filling)[0], transformation


def origin_of(flow: Flow, transformation: str) -> str:
    return flow.transformations[chain_to(flow, transformation)[0]].source


def with_own_load(flow: Flow, transformation: str, seconds: int = SAMPLE_SECONDS) -> Flow:
    """With SAMPLE_LOAD, which has no filter and ends at this transformation's target."""
    load = Load(transformation=chain_to(flow, transformation), routine_seconds=seconds)
    target = flow.transformations[transformation].target
    ends = (
        {target: Store(type="append", fields=flow.infosources[target].fields)}
        if target in flow.infosources
        else {}
    )
    return flow.overlaid(Flow(loads={SAMPLE_LOAD: load}, stores=ends))


def cut_after(flow: Flow, transformation: str, kind: str, group: str = "", field: str = "") -> Flow:
    """Without what comes after that routine, whose faults then do not keep it from running."""
    spec = flow.transformations[transformation]
    if kind not in ("start_routine", "rule"):
        return flow
    rules = (spec.rule_groups[group] if group else spec.rules) if kind == "rule" else {}
    own = {name: rule for name, rule in rules.items() if name.casefold() == field.casefold()}
    cut = spec.model_copy(
        update={
            "rules": {} if group else own,
            "rule_groups": {group: own} if group else {},
            "end_routine": None,
            "end_routine_fields": (),
        }
    )
    return flow.overlaid(Flow(transformations={transformation: cut}))
