"""What the retention lets go of. This changes the database alone; the files are removed after it."""

from datetime import datetime, timedelta

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from etlapp.admin.housekeeping.compared_records import compared_by_next_requests
from etlapp.admin.housekeeping.key_files import at_rest, keep_keys
from etlapp.admin.housekeeping.superseded import expire_contributions, expire_rewrites
from etlapp.loads.following.kept_keys import expire_lookups
from etlapp.loads.locking import exclusive
from etlapp.loads.models import (
    DataPackage,
    Light,
    LoadFinding,
    LoadMessage,
    LoadRequest,
    ReadContent,
    Retention,
    StackEntry,
    State,
    StoreVersion,
)
from etlapp.loads.models.requests import HAS_ARRIVED, OPEN_STATES
from etlapp.loads.repairs.covering import shares

_REQUESTS_AT_ONCE = 20


def expire_packages(retention: Retention, now: datetime) -> int:
    old = _finished_before(now - timedelta(retention.package_days)).filter(has_files=True)
    rollback_cutoff = now - timedelta(retention.rollback_days)
    unneeded = at_rest(old.exclude(_still_read(rollback_cutoff)))
    count = 0
    while chosen := list(unneeded.values_list("pk", flat=True)[:_REQUESTS_AT_ONCE]):
        keep_keys(chosen)
        with exclusive():
            requests = list(unneeded.filter(pk__in=chosen).values_list("pk", flat=True))
            LoadRequest.objects.filter(pk__in=requests).update(has_files=False)
            DataPackage.objects.filter(request__in=requests).update(result=None, rejects=None, held_back=None)
        count += len(requests)
    with exclusive():
        gone = LoadRequest.objects.filter(has_files=False).exclude(HAS_ARRIVED)
        ReadContent.objects.filter(request__in=gone).delete()
        expire_lookups()
        expire_contributions(rollback_cutoff)
        expire_rewrites(rollback_cutoff)
    return count


def expire_messages(retention: Retention, now: datetime) -> int:
    old = _finished_before(now - timedelta(retention.message_days))
    with_messages = old.filter(Exists(LoadMessage.objects.filter(request=OuterRef("pk"))))
    count = 0
    while requests := list(with_messages.values_list("pk", flat=True)[:_REQUESTS_AT_ONCE]):
        LoadFinding.objects.filter(request__in=old.filter(pk__in=requests)).delete()
        count += LoadMessage.objects.filter(request__in=old.filter(pk__in=requests)).delete()[0]
    return count


def expire_versions(retention: Retention, now: datetime) -> int:
    """A store's present and its change log always stay, and with them all that a pending delta needs."""
    cutoff = now - timedelta(retention.rollback_days)
    superseded = Exists(
        StoreVersion.objects.filter(store=OuterRef("store"), pk__gt=OuterRef("pk"), created_at__lt=cutoff)
    )
    with exclusive():
        old = StoreVersion.objects.filter(superseded, state__isnull=False).exclude(pk__in=_versions_in_use())
        old.filter(is_undone=True).update(changes=None)
        return old.update(state=None)


def _finished_before(cutoff: datetime) -> QuerySet[LoadRequest]:
    """A decision or a restart counts as a new end."""
    finished = LoadRequest.objects.filter(is_committing=False).exclude(state__in=[*OPEN_STATES, State.LOADED])
    return finished.filter(ended_at__lt=cutoff).exclude(decisions__made_at__gte=cutoff)


def _still_read(rollback_cutoff: datetime) -> Q:
    """Green requests whose results a later snapshot or repost compares itself with."""
    green = LoadRequest.objects.filter(HAS_ARRIVED)
    needed = Q(pk__in=[])
    snapshots = green.filter(mode="snapshot").order_by().values("load", "target").annotate(last=Max("pk"))
    for last in green.filter(pk__in=snapshots.values("last")).select_related("load__active", "plan"):
        needed |= _replaceable(last, rollback_cutoff)
    may_return = Q(taken_by=None) | Q(taken_by__ended_at__gte=rollback_cutoff)
    entries = StackEntry.objects.filter(may_return, is_discarded=False, request__in=green).order_by()
    for target, oldest in entries.values_list("request__target").annotate(Min("request")):
        needed |= Q(target=target, pk__gte=oldest)
    # Deleting an undo brings its request back.
    undone = green.filter(undoes__isnull=False, ended_at__gte=rollback_cutoff).values("undoes")
    return (needed & HAS_ARRIVED) | Q(pk__in=undone) | Q(pk__in=compared_by_next_requests(rollback_cutoff))


def _replaceable(last: LoadRequest, rollback_cutoff: datetime) -> Q:
    """For a load's last snapshot: the requests that no snapshot from before the cutoff has replaced.

    A later snapshot replaces their rows, and undoing a recent one brings them back.
    """
    own = Q(load=last.load_id, target=last.target_id)
    version = last.load and last.load.active
    if version and version.content.get("mode") != "snapshot":
        if last.ended_at and last.ended_at < rollback_cutoff:
            return Q(pk__in=[])
        own &= Q(pk__lte=last.pk)
    lasting = LoadRequest.objects.filter(own, HAS_ARRIVED, ended_at__lt=rollback_cutoff)
    after = lasting.aggregate(last=Max("pk", default=0))["last"]
    standing = [share.request.pk for share in shares(last, before=after + 1)]
    return own & (Q(pk__gt=after) | Q(pk__in=standing))


def _versions_in_use() -> set[int]:
    """Each store as open requests see it, and each source store at its loads' pointers."""
    used: set[int] = set()
    for moment in set(
        LoadRequest.objects.filter(state__in=OPEN_STATES).values_list("stores_as_of", flat=True)
    ):
        then = StoreVersion.objects.filter(pk__lte=moment).values("store").annotate(last=Max("pk"))
        used.update(then.values_list("last", flat=True))
    deltas = LoadRequest.objects.filter(mode="delta", state__in=Light.GREEN.states)
    fetches = deltas.filter(source_store__isnull=False).values("load", "source", "target")
    return used | set(fetches.annotate(last=Max("source_version")).values_list("last", flat=True))
