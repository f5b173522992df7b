"""Pinning what a request runs."""

import hashlib
import json
from collections.abc import Iterable

from etlapp.loads.models import Plan
from etlapp.modeling import catalog
from etlapp.modeling.models import Definition, Version
from etlcore.definitions.flow import Flow


def pin_plan(definitions: Iterable[Definition], extra: Flow | None = None) -> Plan:
    """Their active versions with all that those need, and every store, as a routine may read any."""
    definitions = list(definitions)
    stores = Definition.objects.filter(kind="stores", active__isnull=False)
    flow = catalog.flow_of(catalog.versions_needed([*definitions, *stores])).overlaid(extra or Flow())
    return _saved(flow, catalog.versions_needed(definitions))


def with_current_connections(plan: Plan) -> Plan:
    """The same plan, for databases that have moved since it was pinned."""
    active = catalog.active_versions()
    pinned = {each.definition.reference: each for each in plan.versions.select_related("definition")}
    moved = {each: active[each] for each in pinned if each.kind == "connections" and each in active}
    return _saved(plan.flow.overlaid(catalog.flow_of(moved.values())), list((pinned | moved).values()))


def _saved(flow: Flow, versions: list[Version]) -> Plan:
    content = json.dumps(flow.content())
    digest = hashlib.sha256(f"{content}{[version.pk for version in versions]}".encode()).hexdigest()
    plan, is_new = Plan.objects.get_or_create(digest=digest, defaults={"content": content})
    if is_new:
        plan.versions.set(versions)
    return plan
