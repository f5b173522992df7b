"""Whether a record's new state can go to another key of the target, and how its old rows are known."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from etlapp.loads.models import Light, LoadRequest, Plan
from etlapp.loads.models.requests import REPOST
from etlcore.checks.review.drift import is_row_for_row
from etlcore.checks.review.load import condenses_packages
from etlcore.definitions.parts import every_code
from etlcore.publishing.drift.watch import fixed_by_filter
from etlcore.transform.compiled import CompiledRules, compile_load
from etlcore.transform.effect import effect_of
from etlcore.transform.keys import copied_fields, fields_behind, fields_behind_key


class MovingKey(NamedTuple):
    record: list[str]  # The source's fields that name a record.
    identity: list[str]  # The target's key fields that hold them. None do where the key is computed.


def moving_key(request: LoadRequest) -> MovingKey | None:
    """None also where other checks see a record move."""
    flow, load = request.plan.flow, request.load_name
    if not request.load_id or effect_of(flow, load).accumulates or not (key := _record_key(request)):
        return None
    chain = compile_load(flow, load)
    source, copies = chain[0].source, _copies(chain)
    identity = [name for name, copied in copies.items() if copied in key]
    others = [fields_behind(chain, [name]) for name in chain[-1].target.key if name not in identity]
    is_spread = bool(others) and any(len(rules.groups) > 1 for rules in chain)
    if not (is_spread or any(each.names - key or not each.is_complete for each in others)):
        return None
    # A key with the time of the change, or of the load, is meant to keep every state.
    delta = flow.delta_of(request.source_name)
    stamp = source.find(delta.field) if delta else None
    if stamp and stamp.name not in key and stamp.name in copies.values():
        return None
    kind, is_full = getattr(flow.stores.get(source.name), "type", ""), request.settings.mode == "full"
    if kind == "standard" and not is_full and request.mode != REPOST and not is_row_for_row(chain):
        return None  # The store's present records tell a delta more.
    record, unfixed = (
        [name for name in source.names if name in key],
        key - set(fixed_by_filter(flow, load, source)),
    )
    if unfixed <= set(copies.values()):
        return MovingKey(record, identity) if identity else None
    behind = fields_behind_key(chain)
    is_by_state = bool(delta) or (is_full and kind != "append")
    is_shared = is_by_state and behind.is_complete and not unfixed <= behind.names
    return None if is_shared or condenses_packages(flow, load) else MovingKey(record, [])


def _record_key(request: LoadRequest) -> set[str]:
    """An append store's records are known by the key of the source that has filled it."""
    flow, name = request.plan.flow, request.source_name
    kind = getattr(flow.stores.get(name), "type", "")
    if request.settings.mode == "full" and (kind == "standard" or name in flow.sources):
        return set(flow.structure(name).key)
    if kind == "standard" or flow.delta_of(name):
        return set(flow.structure(name).key) if request.settings.mode == "delta" else set()
    if kind != "append" or not request.source_store_id:
        return set()
    green = LoadRequest.objects.filter(target=request.source_store_id, state__in=Light.GREEN.states)
    keys = set()
    for plan, load in green.filter(mode="delta").order_by().values_list("plan", "load_name").distinct():
        then = Plan.objects.get(pk=plan).flow
        chain = compile_load(then, load)
        holding = {sent: own for own, sent in copied_fields(chain, chain[-1].target.names).items()}
        has_states = (
            chain[0].source.name not in then.stores or then.stores[chain[0].source.name].type == "standard"
        )
        keys.add(frozenset(holding.get(each, "") if has_states else "" for each in chain[0].source.key))
    return set(keys.pop()) if len(keys) == 1 and all(map(all, keys)) else set()


def _copies(chain: Sequence[CompiledRules]) -> dict[str, str]:
    """The target's key fields that are a source's field as it is, with that field."""
    found = {name: name for name in chain[-1].target.key}
    for rules in reversed(chain):
        found = {name: field for name, own in found.items() if (field := _copied(rules, own))}
    return found


def _copied(rules: CompiledRules, name: str) -> str:
    if not rules.spec.expert_routine:
        is_by_rule = fields_behind([rules], [name]).is_complete
        return copied_fields([rules], [name]).get(name, "") if is_by_rule else ""
    # An expert routine passes a namesake on, unless its code gives that name a value.
    namesake, word = rules.source.find(name), re.escape(name)
    assigning = re.compile(rf"""\bas\s+"?{word}\b|\b{word}["'\]\s]*[:=](?!=)|:\s*["']{word}["']""", re.I)
    is_assigned = any(assigning.search(code.text) for code in every_code(rules.name, rules.spec))
    return namesake.name if namesake and not is_assigned else ""
