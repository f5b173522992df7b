"""The definitions under which a load has run.

A plan also holds every store, so a change to any store makes a new one. Plans with the same versions of what
the load itself needs are one edition.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from etlapp.loads.models import Plan
from etlapp.modeling.catalog import require_installed_kinds
from etlcore.definitions.flow import Flow
from etlcore.definitions.loads import Load, Selection
from etlcore.definitions.parts import every_rule


@dataclass(eq=False)
class Edition:
    version_ids: tuple[int, ...]
    flow: Flow
    load: str

    @property
    def settings(self) -> Load:
        return self.flow.loads[self.load]

    @cached_property
    def filter(self) -> dict[str, set[Selection]]:
        return {name.casefold(): set(lines) for name, lines in self.settings.filter.items() if lines}

    def covers(self, earlier: "Edition") -> bool:
        """Whether it reads all the records that the other has read."""
        return not self.filter or self.filter == earlier.filter

    @cached_property
    def written_fields(self) -> set[str]:
        """Folded."""
        name = self.settings.transformation[-1]
        spec = self.flow.transformations[name]
        if spec.expert_routine:
            return {field.casefold() for field in self.flow.structure(spec.target).names}
        with_rules = (str(path[-1]) for path, _ in every_rule(name, spec))
        return {field.casefold() for field in (*with_rules, *spec.end_routine_fields)}

    @cached_property
    def only_overwrites(self) -> bool:
        name = self.settings.transformation[-1]
        spec = self.flow.transformations[name]
        ways = {*(rule.aggregation for _, rule in every_rule(name, spec)), *spec.expert_aggregation.values()}
        return self.flow.target(spec.target).is_keyed and ways <= {None, "overwrite"}


def editions_of(plans: Collection[int], active: Edition) -> dict[int, Edition]:
    """By plan. One whose versions are all active is not even read."""
    versions, stores = defaultdict[int, list[int]](list), defaultdict[int, set[str]](set)
    pinned = Plan.versions.through.objects.filter(plan__in=plans).order_by("version")
    for plan, version, kind, name in pinned.values_list(
        "plan", "version", "version__definition__kind", "version__definition__name"
    ):
        versions[plan].append(version)
        stores[plan] |= {name} if kind == "stores" else set()
    known = {active.version_ids: active}
    for plan in plans:
        if (ids := tuple(versions[plan])) not in known:
            flow = _flow_of(plan, stores[plan])
            known[ids] = Edition(
                ids, flow, active.load if active.load in flow.loads else next(iter(flow.loads))
            )
    return {plan: known[tuple(versions[plan])] for plan in plans}


def _flow_of(plan: int, stores: Collection[str]) -> Flow:
    """From the plan and not from its versions, as a renaming rewrites only plans."""
    content = json.loads(Plan.objects.values_list("content", flat=True).get(pk=plan))
    content["stores"] = {name: spec for name, spec in content.get("stores", {}).items() if name in stores}
    require_installed_kinds(content)
    return Flow.model_validate(content)
