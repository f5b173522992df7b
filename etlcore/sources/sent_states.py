"""Deltas that send a changed row's new state, and targets that keep it beside the earlier one."""

from etlcore.definitions.flow import Flow
from etlcore.transform.compiled import compile_load
from etlcore.transform.keys import copied_fields


def sends_states(flow: Flow, load: str) -> bool:
    spec = flow.sources.get(flow.ends_of(load)[0])
    if spec is None or spec.record_mode:
        return False
    return bool(spec.delta and spec.delta.image == "new_status")


def stored_key(flow: Flow, load: str) -> tuple[str, ...]:
    """The target's fields that tell the source's rows apart, if it has them."""
    chain = compile_load(flow, load)
    key, target = chain[0].source.key, chain[-1].target
    holding = {name: own for own, name in copied_fields(chain, target.names).items()}
    if not key:
        return target.key
    return tuple(holding[name] for name in key) if holding.keys() >= set(key) else ()


def is_plain_table(flow: Flow, target: str) -> bool:
    """It has no key, and nothing else by which its reader could tell a row's states apart."""
    spec = flow.destinations.get(target)
    if spec is None or not spec.kind.keeps_rows or spec.key:
        return False
    return not (spec.record_mode_column or spec.request_column or spec.dropped_by_reader)


def piles_up_states(flow: Flow, load: str) -> bool:
    target = flow.ends_of(load)[1]
    is_kept = flow.target(target).type == "append" or is_plain_table(flow, target)
    return is_kept and sends_states(flow, load)
