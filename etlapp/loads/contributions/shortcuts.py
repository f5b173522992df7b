"""When a delta can do without reading its earlier contributions, which takes a pass over all of them."""

from django.db.models import QuerySet

from etlapp.loads.contributions.entries import Entries
from etlapp.loads.contributions.kept import Kept
from etlapp.loads.following.changes import store_changes
from etlapp.loads.models import Light, LoadRequest
from etlapp.loads.models.notes import Rework
from etlapp.loads.models.requests import REMOVE, REPOST
from etlapp.loads.steps.context import RunContext
from etlcore.checks.outdating import result_changes
from etlcore.checks.reading import runs_code, stores_read, uses_time
from etlcore.definitions.flow import Flow
from etlcore.publishing.contributions.shapes import Shape


def is_uniform(context: RunContext, kept: Kept) -> bool:
    """Whether all kept contributions were made by definitions that are as good as the present ones."""
    if not (kept.rows[-1].is_uniform and kept.is_trusted):
        return False
    last = kept.rows[-1].request
    if isinstance(context.progress, LoadRequest) and last.plan_id == context.progress.plan_id:
        return True
    then, now = (last.plan.flow, last.load_name), (context.flow, context.load_name)
    return not (result_changes(*then, *now) or _has_other_types(then[0], *now))


def _has_other_types(then: Flow, now: Flow, load: str) -> bool:
    """Whether a wider field alters a result may depend on the data."""
    ends = (
        end
        for name in now.loads[load].transformation
        for end in (now.transformations[name].source, now.transformations[name].target)
    )
    names = {*ends, *stores_read(now, load)} & {*then.stores, *then.infosources, *then.destinations}
    pairs = (
        (then.structure(name).find(field.name), field) for name in names for field in now.structure(name)
    )
    return any(old and old.type != new.type for old, new in pairs)


def are_images_exact(context: RunContext, shape: Shape, kept: Kept, entries: Entries) -> bool:
    """Whether the rules make of a before image exactly what they have booked. Nothing is being reworked."""
    flow, load, source = context.flow, context.load_name, shape.layout.source
    is_plain = shape.source_type == "standard" and not (
        shape.is_keyed or shape.chain[-1].flags or shape.runs_images
    )
    # A filter would meet the image's negated amounts.
    if not is_plain or any(source[name].is_key_figure for name in context.settings.filter):
        return False
    if runs_code(flow, load) or entries.has_any or not books_as_before(context, kept):
        return False
    return not _others(context).filter(mode=REMOVE).exists()


def books_as_before(context: RunContext, kept: Kept) -> bool:
    """Whether rules, lookups and the day would make the same of every record that is not being reworked."""
    if uses_time(context.flow, context.load_name) or not is_uniform(context, kept):
        return False
    rework, stores = Rework.of(context.notes.rework), kept.stores
    return not (
        rework.passed_over
        or context.target_name in stores
        or _unfollowed_changes(context, stores, kept, rework)
    )


def _unfollowed_changes(context: RunContext, stores: set[str], kept: Kept, rework: Rework) -> bool:
    if not (
        stores and (changes := store_changes(context.flow, stores, kept.followed_to, context.stores_as_of))
    ):
        return False
    return rework.followed_to < context.stores_as_of or not changes.keys() <= set(rework.followed)


def knows_old_keys(context: RunContext, shape: Shape, kept: Kept, entries: Entries) -> bool:
    """Whether each record only overwrites the row with its own key, in a store that is the load's alone."""
    rework, settings = Rework.of(context.notes.rework), context.settings
    if not (shape.copied_key and shape.only_overwrites_row and context.target_name in context.flow.stores):
        return False
    if (
        context.mode == REPOST
        or context.is_rebuild
        or kept.relates
        or (rework.stores and settings.lookups is None)
    ):
        return False
    return not entries.has_any and is_uniform(context, kept) and not _others(context).exists()


def _others(context: RunContext) -> QuerySet[LoadRequest]:
    """Those that have written the target, or may before this request does."""
    requests = LoadRequest.objects.filter(target=context.target_id, pk__lt=context.number)
    return requests.exclude(load=context.load_id).exclude(state__in=Light.RED.states)
