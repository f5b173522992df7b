"""A full load that runs again under the same filter, which a row may have left meanwhile.

Under another filter it reads another share of the source, as a repair load does, or year by year.
"""

from django.db.models import QuerySet

from etlapp.loads.models import LoadRequest, Plan
from etlapp.loads.models.requests import REPOST
from etlapp.loads.steps.context import Run
from etlapp.loads.steps.outputs import in_target
from etlapp.loads.steps.safeguards.appended.inbound_layer import onward_flow
from etlapp.loads.steps.safeguards.repeats.record_versions import has_versions
from etlapp.loads.steps.safeguards.shares.regular_loads import KEEPS_DROPPED, regular_with_same_filter
from etlcore.publishing.drift.watch import LOST_AFTER_IMAGE
from etlcore.transform.effect import effect_of


def runs_with_same_filter(run: Run) -> QuerySet[LoadRequest]:
    """The earlier ones of its load whose rows are in its target."""
    own = in_target(run).filter(load=run.load_id, source=run.source_id).exclude(mode=REPOST)
    named = dict(own.order_by().values_list("plan", "load_name").distinct())
    plans = Plan.objects.filter(pk__in=named).iterator()
    same = [plan.pk for plan in plans if plan.flow.loads[named[plan.pk]].filter == run.settings.filter]
    return own.filter(plan__in=same)


def runs_it_answers_for(run: Run, unless: tuple[str, str] = KEEPS_DROPPED) -> QuerySet[LoadRequest]:
    """Also those of the loads that it mends under the same filter, `unless` they have declared that."""
    regular = regular_with_same_filter(run, unless).exclude(mode=REPOST)
    return runs_with_same_filter(run) | regular


def runs_that_kept_rows(run: Run) -> list[LoadRequest]:
    """The last that a person set green over such rows, and the last of all, as that one expires later."""
    runs = runs_with_same_filter(run).filter(mode=run.mode)
    kind = LOST_AFTER_IMAGE
    held = runs.filter(message_counts__message_id=kind.id, message_counts__number=kind.number).last()
    found = dict.fromkeys([runs.last(), held]) if held else ()
    return [each for each in found if each and each.has_files and (each.filtered or each.rejected)]


def must_read_dropped(run: Run) -> bool:
    """Whether a database must not apply the filter, as it would hide the rows that have left it."""
    settings = run.settings
    if not settings.filter or settings.dropped_keys == "keep":
        return False
    flow = onward_flow(run)
    effect, source = effect_of(flow, run.load_name), flow.structure(run.source_name)
    is_by_key = all(source[name] in effect.behind_key for name in settings.filter)
    may_leave = effect.only_overwrites and not is_by_key
    if may_leave and flow.reads_table(run.source_name) and has_versions(run, flow):
        return True
    return may_leave and run.mode == "full" and runs_it_answers_for(run).exists()
