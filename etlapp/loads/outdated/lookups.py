"""Loads that cannot rework their records are out of date once a value that they looked up has changed."""

from django.db.models import Max, QuerySet

from etlapp.loads.models import LoadRequest, StoreVersion
from etlapp.loads.outdated.reasons import Inquiry, Reason
from etlcore.definitions.flow import Flow
from etlcore.errors import LoadlightError


class UnreadableError(LoadlightError):
    pass


def watched_stores(inquiry: Inquiry) -> list[str]:
    """Those whose changes can make the load out of date."""
    now = inquiry.edition
    if not _is_compared(now.flow, now.load):
        return []
    question = f"stores read {now.version_ids}"
    if (known := inquiry.answers.get(question)) is None:
        from etlcore.checks.reading import stores_read  # It imports the engine.

        inquiry.answers.note(question, known := sorted(stores_read(now.flow, now.load)))
    return known


def _is_compared(flow: Flow, load: str) -> bool:
    settings, (source, target) = flow.loads[load], flow.ends_of(load)
    if source not in flow.stores or settings.mode != "delta":
        return settings.lookups == "follow"
    cannot_be_reworked = target in flow.destinations and not flow.destinations[target].is_keyed
    return cannot_be_reworked and settings.lookups != "as_loaded"


def of_lookups(inquiry: Inquiry, watched: list[str], as_of: int) -> list[Reason]:
    """`as_of` is a moment before this call."""
    if not watched:
        return []
    standing, kept = inquiry.standing, inquiry.kept
    question = f"unchanged lookups {inquiry.edition.version_ids}"
    # By the last request that each speaks for: a moment at which the looked-up values were in order.
    moments = [(kept.last_request, kept.stores_as_of)] if kept else []
    checked_up_to, checked_at = inquiry.answers.get_so_far(question, standing.green)
    moments += [(checked_up_to, checked_at)] if checked_up_to else []
    last = standing.green.aggregate(last=Max("pk", default=0))["last"]
    versions = StoreVersion.objects.filter(store__name__in=watched)
    newest = versions.aggregate(last=Max("pk", default=0))["last"]
    changed = []
    if _behind(standing.likely, moments, newest).exists():
        changed = _changed(_behind(standing.certain, moments, newest), moments, inquiry.edition.flow)
    if not changed:
        inquiry.answers.note_so_far(question, standing.green, last, as_of)
    return [
        Reason("lookups", f'Values that it looked up or missed in "{name}" have changed') for name in changed
    ]


def _behind(
    requests: QuerySet[LoadRequest], moments: list[tuple[int, int]], newest: int
) -> QuerySet[LoadRequest]:
    in_order = max((last for last, moment in moments if moment >= newest), default=0)
    return requests.filter(pk__gt=in_order, stores_as_of__lt=newest)


def _changed(requests: QuerySet[LoadRequest], moments: list[tuple[int, int]], flow: Flow) -> list[str]:
    found = list(requests.only("load_name", "plan", "stores_as_of"))
    if not found:
        return []
    import duckdb

    from etlapp.loads.following.changed_lookups import changed_lookups

    for request in found:
        request.stores_as_of = max(
            [request.stores_as_of, *(at for last, at in moments if request.pk <= last)]
        )
    try:
        return changed_lookups(found, flow)
    except (OSError, duckdb.IOException) as error:
        raise UnreadableError(
            f"The values that it looked up cannot be compared: {error}".rstrip(".")
        ) from error
