"""The loads whose rows a repair load mends. It answers for their rows as they would themselves."""

from collections.abc import Callable
from functools import cache

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, Plan
from etlapp.loads.steps.context import Run
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.shares.repair_loads import of_same_source
from etlapp.modeling.models import Definition
from etlcore.definitions.flow import Flow
from etlcore.transform.effect import effect_of

# What a load declares if it keeps such rows on purpose.
KEEPS_MOVED, KEEPS_DROPPED = ("repeats", "allow"), ("dropped_keys", "keep")


def regular_requests(
    run: Run, unless: tuple[str, str], fits: Callable[[Flow, str], bool] | None = None
) -> QuerySet[LoadRequest]:
    """Those of other loads with its source and transformations, but not with another share of that source."""
    arrived, own = in_target(run), run.settings
    if own.mode != "full":
        return arrived.none()

    def is_alike(flow: Flow, load: str) -> bool:
        theirs = flow.loads[load]
        pairs = ((lines, theirs.filter.get(name)) for name, lines in own.filter.items())
        is_split = any(ours and its and not all(line in its for line in ours) for ours, its in pairs)
        return theirs.transformation == own.transformation and not is_split and (not fits or fits(flow, load))

    flow_of = cache(lambda plan: Plan.objects.get(pk=plan).flow)
    found = arrived.filter(of_same_source(arrived, run, flow_of, True, is_alike))
    # A load may have declared it since its last request.
    loads = Definition.objects.filter(pk__in=found.values("load")).select_related("active")
    name, value = unless
    keeping = [each.pk for each in loads if each.active and each.active.content.get(name) == value]
    return found.exclude(load__in=keeping)


def regular_with_same_filter(run: Run, unless: tuple[str, str]) -> QuerySet[LoadRequest]:
    """A repair load may add conditions on the key, as those drop no record of the keys that it reads."""

    def fits(flow: Flow, load: str) -> bool:
        own, theirs = run.settings.filter, flow.loads[load].filter
        differing = (name for name in {*own, *theirs} if own.get(name) != theirs.get(name))
        source, effect = flow.structure(flow.ends_of(load)[0]), effect_of(flow, load)
        return all(name in own and source.find(name) in effect.behind_key for name in differing)

    return regular_requests(run, unless, fits)
